package endpointrepo

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

const (
	// requestAnnotation holds a fingerprint of the create that an idempotency key stands for.
	requestAnnotation = "entrega.dev/request-digest"
	// namePrefix begins the names of REST's endpoints, and so of their Secrets. The admission policy requires it.
	namePrefix = "rest-"
	// undoTimeout is the longest that the API server works on a request.
	undoTimeout = time.Minute
)

// creation is a create under way.
type creation struct {
	*draft

	repo    *Repository
	by      endpoints.Author
	request endpoints.NewEndpoint
	// imported is the signing Secret, if the request has one. The operator adopts it as if it had generated it.
	imported *corev1.Secret
	// signing is imported, or else stands in for the one that the operator will generate.
	signing *corev1.Secret
}

func randomVersion() string {
	sum := sha256.Sum256([]byte(rand.Text()))
	return hex.EncodeToString(sum[:])[:endpoints.SecretVersionChars]
}

// Create returns once the endpoint gets deliveries.
func (r *Repository) Create(ctx context.Context, by endpoints.Author, n endpoints.NewEndpoint) (endpoints.Created, error) {
	c, err := r.newCreation(ctx, by, n, "")
	if err != nil {
		return endpoints.Created{}, err
	}
	return c.run(ctx)
}

// newCreation works the fingerprint of a keyed request out, unless it is given one.
func (r *Repository) newCreation(ctx context.Context, by endpoints.Author, n endpoints.NewEndpoint, fingerprint string) (*creation, error) {
	// The name is chosen here, so that a create whose answer is lost can still be undone.
	base := &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{
		Namespace: by.Request.Caller.Scope.Namespace, Name: namePrefix + strings.ToLower(rand.Text()[:12]),
		Labels: map[string]string{endpoint.CreatedByLabel: endpoint.CreatedByREST},
	}}
	base.Spec.Tenant = n.Tenant
	version := randomVersion()
	if n.IdempotencyKey != "" {
		// The API server lets only one create have a name, whichever replicas ask.
		sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q", base.Namespace, n.Tenant, n.IdempotencyKey))
		base.Name = namePrefix + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:10]))
		content, err := json.Marshal(n)
		if err != nil {
			return nil, err
		}
		fingerprint = cmp.Or(fingerprint, r.Fingerprint(base.Name, string(content)))
		base.Annotations, version = map[string]string{requestAnnotation: fingerprint}, fingerprint[:endpoints.SecretVersionChars]
	}
	d, err := r.newDraft(ctx, by, base, n.Settings, append(n.GivenKeys(), "url"), version)
	if err != nil {
		return nil, err
	}
	c, secret := &creation{repo: r, by: by, draft: d, request: n}, n.Secret
	if secret == "" {
		secret = endpoint.NewSecret(n.SigningKeyType)
	} else if err := by.CheckGivenSecret(&d.obj.Spec, secret); err != nil {
		return nil, err
	}
	c.signing = newSecret(base.Namespace, endpoint.GeneratedSecretName(base), map[string]string{endpoint.SecretKey: secret})
	metav1.SetMetaDataAnnotation(&d.obj.ObjectMeta, endpoint.ExpectedSecretAnnotation, c.signing.Name)
	if n.Secret != "" {
		c.imported, d.secretKeys = c.signing, append(d.secretKeys, "secret")
	}
	if c.keyed() {
		if d.obj.Annotations[requestSpecAnnotation], err = c.requestSpec(); err != nil {
			return nil, err
		}
	}
	_, err = r.resolves(ctx, by, d, c.signing, false)
	return c, err
}

func (c *creation) keyed() bool { return c.request.IdempotencyKey != "" }

func (c *creation) run(ctx context.Context) (endpoints.Created, error) {
	obj := c.obj
	if c.keyed() && c.repo.Cache.ByName(obj.Namespace, obj.Name) != nil {
		if created, found, err := c.repeat(ctx); found || err != nil {
			return created, err
		}
	}
	if err := c.repo.checkRoom(ctx, obj, nil); err != nil {
		return endpoints.Created{}, err
	}
	if err := c.by.CheckAuditRoom(ctx); err != nil {
		return endpoints.Created{}, err
	}
	if !c.request.DryRun {
		// A write that was cancelled because the caller left could reach the API server after its undo.
		ctx = context.WithoutCancel(ctx)
	}
	if err := c.write(ctx); apierrors.IsAlreadyExists(err) && c.keyed() {
		created, found, err := c.repeat(ctx)
		if !found && err == nil {
			err = webhook.Errorf(webhook.Unavailable, "another request with this Idempotency-Key is under way")
		}
		return created, err
	} else if err != nil {
		return endpoints.Created{}, err
	}
	if c.request.DryRun {
		obj.Status.ActivatedAt = new(metav1.NewMicroTime(c.repo.Clock.Now()))
		e := c.repo.Cache.Unstored(obj, append(c.secrets, c.signing))
		return endpoints.Created{Endpoint: endpoints.WithState(c.by.Request, &e.Entry, &webhook.EndpointState{})}, nil
	}
	e, err := c.complete(ctx, obj, c.secrets)
	if err != nil {
		c.repo.undoCreate(ctx, obj, undoOptions{untouchedOnly: c.keyed() && webhook.KindOf(err) == webhook.Unavailable})
		return endpoints.Created{}, err
	}
	auditChange(ctx, c.by, nil, obj, c.secretKeys...)
	return endpoints.Created{Endpoint: e, First: true, Secret: sharedSecret(&obj.Spec, e.Credentials.Secret)}, nil
}

// write creates the endpoint. An imported secret comes first, or the operator would generate another.
func (c *creation) write(ctx context.Context) error {
	if c.request.DryRun {
		return callAPIServer(ctx, c.repo.Client, func(ctx context.Context, api client.Client) error { return api.Create(ctx, c.obj, client.DryRunAll) })
	}
	if c.imported != nil {
		if err := c.importSecret(ctx); err != nil {
			return err
		}
	}
	err := callAPIServer(ctx, c.repo.Client, func(ctx context.Context, api client.Client) error { return api.Create(ctx, c.obj) })
	switch {
	case err == nil:
	case webhook.KindOf(err) != webhook.Unavailable:
		if c.imported != nil {
			c.repo.secrets.delete(ctx, c.obj.Namespace, c.imported.Name)
		}
	case !c.keyed():
		c.repo.undoCreate(ctx, c.obj, undoOptions{mayAppear: errors.Is(err, context.DeadlineExceeded) || apierrors.IsTimeout(err)})
	}
	return err
}

// importSecret replaces what an earlier use of the idempotency key has left. It returns AlreadyExists
// if the Secret is another request's.
func (c *creation) importSecret(ctx context.Context) error {
	return callAPIServer(ctx, c.repo.Client, func(ctx context.Context, api client.Client) error {
		exists := api.Create(ctx, c.imported.DeepCopy())
		if !apierrors.IsAlreadyExists(exists) {
			return exists
		}
		var found corev1.Secret
		if err := api.Get(ctx, client.ObjectKeyFromObject(c.imported), &found); err != nil {
			return cmp.Or(client.IgnoreNotFound(err), exists)
		}
		unowned := len(found.OwnerReferences) == 0
		if unowned && endpoint.Entry(&found, endpoint.SecretKey) == c.request.Secret {
			return nil
		}
		err := api.Get(ctx, client.ObjectKeyFromObject(c.obj), &entregav1.WebhookEndpoint{})
		if !apierrors.IsNotFound(err) || unowned && c.repo.Clock.Since(found.CreationTimestamp.Time) < undoTimeout {
			return cmp.Or(client.IgnoreNotFound(err), exists)
		}
		if err := api.Delete(ctx, &found, client.Preconditions{UID: &found.UID}); client.IgnoreNotFound(err) != nil {
			return err
		}
		return api.Create(ctx, c.imported.DeepCopy())
	})
}

// complete gives a stored endpoint its Secrets, and waits until it is in effect.
func (c *creation) complete(ctx context.Context, obj *entregav1.WebhookEndpoint, secrets []*corev1.Secret) (endpoints.Endpoint, error) {
	e, err := c.repo.await(ctx, obj.Namespace, obj.Name, func(e *watch.Endpoint) bool { return e != nil && e.UID == string(obj.UID) })
	if err != nil {
		return endpoints.Endpoint{}, err
	}
	if err := cmp.Or(c.by.Request.CheckNotSuspended(), c.repo.checkRoom(ctx, obj, e)); err != nil {
		return endpoints.Endpoint{}, err
	}
	if err := c.repo.secrets.create(ctx, obj, secrets); err != nil {
		return endpoints.Endpoint{}, err
	}
	// An endpoint that has been changed since its create may never get usable credentials, so those are not awaited.
	e, err = c.repo.await(ctx, obj.Namespace, obj.Name, func(e *watch.Endpoint) bool {
		return e == nil || !e.Activation.IsZero() && (e.Credentials.Secret != "" || obj.Generation > 1)
	})
	if err != nil {
		return endpoints.Endpoint{}, err
	}
	if e == nil {
		return endpoints.Endpoint{}, webhook.Errorf(webhook.Unavailable, "the endpoint was deleted while it was being created")
	}
	return c.by.SyncAndDescribe(ctx, &e.Entry)
}

// repeat answers with the endpoint that the idempotency key has made, and finishes it if its request did not.
func (c *creation) repeat(ctx context.Context) (created endpoints.Created, found bool, err error) {
	live, err := c.repo.Cache.Live(ctx, c.obj.Namespace, c.obj.Name)
	if err != nil || live == nil {
		return created, false, fromKubernetes(err)
	}
	obj := live.Object()
	first, err := c.asFirstMade(ctx, live)
	if err != nil {
		return created, true, err
	}
	if c.request.DryRun {
		created.Endpoint, err = c.by.WithStoredState(ctx, &live.Entry)
		return created, true, err
	}
	// The cache also lacks a Secret that has only just been generated, so a live read decides.
	if live.SecretLost() {
		if _, lost, err := c.repo.secrets.generated(ctx, live); lost || err != nil {
			return endpoints.Created{}, true, cmp.Or(err, secretLostError(live))
		}
	}
	var missing []*corev1.Secret
	if live.Credentials.Secret == "" {
		named := credentialSecretNames(obj)
		missing = slices.DeleteFunc(slices.Clone(first.secrets), func(secret *corev1.Secret) bool { return !slices.Contains(named, secret.Name) })
	}
	if created.Endpoint, err = c.complete(ctx, obj, missing); err != nil {
		return endpoints.Created{}, true, err
	}
	signing, err := c.repo.readableSecret(ctx, live)
	if webhook.KindOf(err) == webhook.Forbidden {
		return created, true, nil
	} else if err != nil {
		return endpoints.Created{}, true, err
	}
	// The first reply had the original secret, so only a rotated one is audited as a read.
	if signing.Annotations[endpoint.RotatedForAnnotation] != "" {
		if err := c.by.AuditSecretRead(ctx, &live.Entry); err != nil {
			return endpoints.Created{}, true, err
		}
	}
	created.Secret = sharedSecret(&obj.Spec, endpoint.Entry(signing, endpoint.SecretKey))
	return created, true, nil
}

// checkRoom judges an endpoint against those that came before own, its entry, which is nil until it exists.
// Every replica's watch shows them in one order, so racing creates agree on which of them were too late.
func (r *Repository) checkRoom(ctx context.Context, obj *entregav1.WebhookEndpoint, own *watch.Endpoint) error {
	if obj.Spec.Tenant == "" && obj.Spec.ExternalID == "" {
		return nil
	}
	earlier := slices.DeleteFunc(r.Directory.OfTenant(obj.Namespace, obj.Spec.Tenant), func(e *directory.Entry) bool {
		return e.Name == obj.Name || own != nil && e.Arrival > own.Arrival
	})
	if err := r.checkExternalID(ctx, obj, earlier); err != nil {
		return err
	}
	const maxPerTenant = endpoint.MaxRESTEndpointsPerTenant
	if obj.Spec.Tenant != "" && len(slices.DeleteFunc(earlier, func(e *directory.Entry) bool { return !e.MadeByREST })) >= maxPerTenant {
		return webhook.CodeTooMany.Limitf(webhook.Invalid, "tenant", "it has %d endpoints already, which is the limit; delete one first", maxPerTenant)
	}
	return nil
}

// checkExternalID refuses an externalId that another endpoint has. It confirms that by a live read,
// since the caller may just have deleted or changed the other endpoint.
func (r *Repository) checkExternalID(ctx context.Context, obj *entregav1.WebhookEndpoint, others []*directory.Entry) error {
	id := obj.Spec.ExternalID
	for _, other := range others {
		if id == "" || other.Spec().ExternalID != id || other.Name == obj.Name {
			continue
		}
		live, err := r.Cache.Live(ctx, other.Namespace, other.Name)
		if err != nil {
			return fromKubernetes(err)
		}
		if live != nil && live.ID == other.ID && live.Spec().ExternalID == id && live.Object().DeletionTimestamp == nil {
			return webhook.CodeTaken.Errorf(webhook.Conflict, "externalId: endpoint %s already has %q", other.ID, id)
		}
	}
	return nil
}
