package service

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
	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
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

func madeByREST(e *registry.Entry) bool { return endpoint.MadeByREST(e.Object) }

// NewEndpoint is all that a create may set.
type NewEndpoint struct {
	Settings

	Tenant string `json:"tenant,omitempty"`
	// Secret is the signing secret that the receiver already holds. By default one is generated.
	Secret string `json:"secret,omitempty"`
	// IdempotencyKey makes a create safe to repeat, for as long as its endpoint exists.
	IdempotencyKey string `json:"-"`
	// DryRun makes every check and writes nothing. Its result has no secret.
	DryRun bool `json:"-"`
}

// Created is the result of a create.
type Created struct {
	Endpoint

	// Secret is empty if it is a private key, or if this is a repeat and the secret has since been set in Kubernetes.
	Secret string
}

// creation is a create under way.
type creation struct {
	*Request
	*draft

	request NewEndpoint
	// imported is the signing Secret, if the request has one. The operator adopts it as if it had generated it.
	imported *corev1.Secret
	// signing is imported, or else stands in for the one that the operator will generate.
	signing *corev1.Secret
}

// CreateEndpoint returns once the endpoint gets deliveries. If it fails, it leaves nothing behind, except
// what a repeat with the same idempotency key may be completing.
func (r *Request) CreateEndpoint(ctx context.Context, n NewEndpoint) (Created, error) {
	if err := r.require(auth.Manage); err != nil {
		return Created{}, err
	}
	scope := r.caller.Scope
	if n.Tenant = cmp.Or(n.Tenant, scope.Tenant); !scope.Sees(scope.Namespace, n.Tenant) {
		return Created{}, forbidden("tenant: this key creates endpoints only for its own tenant")
	}
	if fault := textFault(n.Tenant, maxNameChars); fault != "" {
		return Created{}, invalid("tenant: %s", fault)
	}
	if err := r.s.checkNewTenant(ctx, webhook.Scope{Namespace: scope.Namespace, Tenant: n.Tenant}); err != nil {
		return Created{}, err
	}
	if err := checkIdempotencyKey(n.IdempotencyKey); err != nil {
		return Created{}, err
	}
	endTurn, err := r.takeTurn(ctx, n.Tenant)
	if err != nil {
		return Created{}, err
	}
	defer endTurn()
	c, err := r.newCreation(ctx, n)
	if err != nil {
		return Created{}, err
	}
	return c.run(ctx)
}

func checkIdempotencyKey(key string) error {
	if fault := textFault(key, maxKeyChars); fault != "" {
		return invalid("Idempotency-Key: %s", fault)
	}
	return nil
}

func randomVersion() string {
	sum := sha256.Sum256([]byte(rand.Text()))
	return hex.EncodeToString(sum[:])[:versionChars]
}

func (r *Request) newCreation(ctx context.Context, n NewEndpoint) (*creation, error) {
	// The name is chosen here, so that a create whose answer is lost can still be undone.
	base := &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{
		Namespace: r.caller.Scope.Namespace, Name: namePrefix + strings.ToLower(rand.Text()[:12]),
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
		fingerprint := r.s.store.Fingerprint(base.Name, string(content))
		base.Annotations, version = map[string]string{requestAnnotation: fingerprint}, fingerprint[:versionChars]
	}
	d, err := r.newDraft(ctx, base, n.Settings, append(n.givenKeys(), "url"), version)
	if err != nil {
		return nil, err
	}
	c, secret := &creation{Request: r, draft: d, request: n}, n.Secret
	if secret == "" {
		secret = endpoint.NewSecret(n.SigningKeyType)
	} else if err := r.checkGivenSecret(&d.obj.Spec, secret); err != nil {
		return nil, err
	}
	c.signing = newSecret(base.Namespace, endpoint.GeneratedSecretName(base), map[string]string{endpoint.SecretKey: secret})
	if n.Secret != "" {
		c.imported, d.secretKeys = c.signing, append(d.secretKeys, "secret")
	}
	_, err = r.resolves(ctx, d, c.signing, false)
	return c, err
}

func (c *creation) keyed() bool { return c.request.IdempotencyKey != "" }

func (c *creation) run(ctx context.Context) (Created, error) {
	s, obj := c.s, c.obj
	if c.keyed() && s.registry.ByName(obj.Namespace, obj.Name) != nil {
		if created, found, err := c.repeat(ctx); found || err != nil {
			return created, err
		}
	}
	if err := s.checkRoom(ctx, obj, nil); err != nil {
		return Created{}, err
	}
	if err := c.checkAuditRoom(ctx); err != nil {
		return Created{}, err
	}
	if !c.request.DryRun {
		// If the caller's leaving cut a write short, the undo could overtake it.
		ctx = context.WithoutCancel(ctx)
	}
	if err := c.write(ctx); apierrors.IsAlreadyExists(err) && c.keyed() {
		created, found, err := c.repeat(ctx)
		if !found && err == nil {
			err = webhook.Errorf(webhook.Unavailable, "another request with this Idempotency-Key is under way")
		}
		return created, err
	} else if err != nil {
		return Created{}, err
	}
	if c.request.DryRun {
		obj.Status.ActivatedAt = new(metav1.NewMicroTime(s.clock.Now()))
		return Created{Endpoint: c.withState(s.registry.Unstored(obj, append(c.secrets, c.signing)), &webhook.EndpointState{})}, nil
	}
	e, err := c.complete(ctx, obj, c.secrets)
	if err != nil {
		s.undoCreate(ctx, obj, undoOptions{untouchedOnly: c.keyed() && webhook.KindOf(err) == webhook.Unavailable})
		return Created{}, err
	}
	c.auditEndpoint(ctx, nil, obj, c.secretKeys...)
	return Created{Endpoint: e, Secret: sharedSecret(obj, e.Credentials.Secret)}, nil
}

// write creates the endpoint. An imported secret comes first, or the operator would generate another.
func (c *creation) write(ctx context.Context) error {
	s := c.s
	if c.request.DryRun {
		return s.write(ctx, func(ctx context.Context, api client.Client) error { return api.Create(ctx, c.obj, client.DryRunAll) })
	}
	if c.imported != nil {
		if err := c.importSecret(ctx); err != nil {
			return err
		}
	}
	err := s.write(ctx, func(ctx context.Context, api client.Client) error { return api.Create(ctx, c.obj) })
	switch {
	case err == nil:
	case webhook.KindOf(err) != webhook.Unavailable:
		if c.imported != nil {
			s.deleteSecrets(ctx, c.obj.Namespace, c.imported.Name)
		}
	case !c.keyed():
		s.undoCreate(ctx, c.obj, undoOptions{mayAppear: errors.Is(err, context.DeadlineExceeded) || apierrors.IsTimeout(err)})
	}
	return err
}

// importSecret replaces what an earlier use of the idempotency key has left. It returns AlreadyExists
// if the Secret is another request's.
func (c *creation) importSecret(ctx context.Context) error {
	return c.s.write(ctx, func(ctx context.Context, api client.Client) error {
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
		if !apierrors.IsNotFound(err) || unowned && c.s.clock.Since(found.CreationTimestamp.Time) < undoTimeout {
			return cmp.Or(client.IgnoreNotFound(err), exists)
		}
		if err := api.Delete(ctx, &found, client.Preconditions{UID: &found.UID}); client.IgnoreNotFound(err) != nil {
			return err
		}
		return api.Create(ctx, c.imported.DeepCopy())
	})
}

// complete gives a stored endpoint its Secrets, and waits until it is in effect.
func (c *creation) complete(ctx context.Context, obj *entregav1.WebhookEndpoint, secrets []*corev1.Secret) (Endpoint, error) {
	s := c.s
	e, err := s.await(ctx, obj.Namespace, obj.Name, func(e *registry.Entry) bool { return e != nil && e.Object.UID == obj.UID })
	if err != nil {
		return Endpoint{}, err
	}
	if err := cmp.Or(c.checkNotSuspended(), s.checkRoom(ctx, obj, e)); err != nil {
		return Endpoint{}, err
	}
	if err := s.createSecrets(ctx, obj, secrets); err != nil {
		return Endpoint{}, err
	}
	// What has been changed since it was made may have a problem of its own, which no wait would end.
	e, err = s.await(ctx, obj.Namespace, obj.Name, func(e *registry.Entry) bool {
		return e == nil || !e.Activation.IsZero() && (e.Credentials.Secret != "" || obj.Generation > 1)
	})
	if err != nil {
		return Endpoint{}, err
	}
	if e == nil {
		return Endpoint{}, webhook.Errorf(webhook.Unavailable, "the endpoint was deleted while it was being created")
	}
	return c.inEffect(ctx, e)
}

// repeat answers with the endpoint that the idempotency key has made, and finishes it if its request did not.
func (c *creation) repeat(ctx context.Context) (created Created, found bool, err error) {
	s := c.s
	live, err := s.registry.Live(ctx, c.obj.Namespace, c.obj.Name)
	if err != nil || live == nil {
		return created, false, fromKubernetes(err)
	}
	obj := live.Object
	if obj.Annotations[requestAnnotation] != c.obj.Annotations[requestAnnotation] {
		return created, true, webhook.Errorf(webhook.Conflict, "Idempotency-Key: was already used to create endpoint %s, with other content", live.ID)
	}
	if c.request.DryRun {
		created.Endpoint, err = c.described(ctx, live)
		return created, true, err
	}
	// The cache also lacks a Secret that has only just been generated, so a live read decides.
	if live.SecretLost() {
		if _, lost, err := s.generatedSecret(ctx, live); lost || err != nil {
			return Created{}, true, cmp.Or(err, secretLostError(live))
		}
	}
	var missing []*corev1.Secret
	if live.Credentials.Secret == "" {
		named := credentialSecretNames(obj)
		missing = slices.DeleteFunc(slices.Clone(c.secrets), func(secret *corev1.Secret) bool { return !slices.Contains(named, secret.Name) })
	}
	if created.Endpoint, err = c.complete(ctx, obj, missing); err != nil {
		return Created{}, true, err
	}
	signing, err := s.readableSecret(ctx, live)
	if webhook.KindOf(err) == webhook.Forbidden {
		return created, true, nil
	} else if err != nil {
		return Created{}, true, err
	}
	// Only the secret of the first reply is nothing new to the caller.
	if signing.Annotations[endpoint.RotatedForAnnotation] != "" {
		if err := c.auditSecretRead(ctx, live); err != nil {
			return Created{}, true, err
		}
	}
	created.Secret = sharedSecret(obj, endpoint.Entry(signing, endpoint.SecretKey))
	return created, true, nil
}

// checkRoom judges an endpoint against those that came before own, its entry, which is nil until it exists.
// Every replica's watch shows them in one order, so racing creates agree on which of them were too late.
func (s *Service) checkRoom(ctx context.Context, obj *entregav1.WebhookEndpoint, own *registry.Entry) error {
	if obj.Spec.Tenant == "" && obj.Spec.ExternalID == "" {
		return nil
	}
	earlier := slices.DeleteFunc(s.registry.OfTenant(obj.Namespace, obj.Spec.Tenant), func(e *registry.Entry) bool {
		return e.Name == obj.Name || own != nil && e.Arrival > own.Arrival
	})
	if err := s.checkExternalID(ctx, obj, earlier); err != nil {
		return err
	}
	const maxPerTenant = endpoint.MaxRESTEndpointsPerTenant
	if obj.Spec.Tenant != "" && len(slices.DeleteFunc(earlier, func(e *registry.Entry) bool { return !madeByREST(e) })) >= maxPerTenant {
		return invalid("tenant: it has %d endpoints already, which is the limit; delete one first", maxPerTenant)
	}
	return nil
}

// checkExternalID rests a refusal on a live read, since the caller may just have deleted or changed the other endpoint.
func (s *Service) checkExternalID(ctx context.Context, obj *entregav1.WebhookEndpoint, others []*registry.Entry) error {
	id := obj.Spec.ExternalID
	for _, other := range others {
		if id == "" || other.Object.Spec.ExternalID != id || other.Name == obj.Name {
			continue
		}
		live, err := s.registry.Live(ctx, other.Namespace, other.Name)
		if err != nil {
			return fromKubernetes(err)
		}
		if live != nil && live.ID == other.ID && live.Object.Spec.ExternalID == id && live.Object.DeletionTimestamp == nil {
			return webhook.Errorf(webhook.Conflict, "externalId: endpoint %s already has %q", other.ID, id)
		}
	}
	return nil
}
