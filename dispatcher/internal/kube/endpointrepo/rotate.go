package endpointrepo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

const (
	// rotationKeysAnnotation lists "key:content", both digests, for the latest rotations that had an idempotency key.
	rotationKeysAnnotation = "entrega.dev/rotation-keys"
	rememberedRotationKeys = 10
)

var errOtherRotation = webhook.Errorf(webhook.Conflict, "Idempotency-Key: was already used for a rotation with other content")

// sharedSecret is empty for a private key, which receivers do not need and no reply holds.
func sharedSecret(spec *entregav1.WebhookEndpointSpec, secret string) string {
	if endpoint.IsEd25519(spec) {
		return ""
	}
	return secret
}

// Secret returns the signing secret.
func (r *Repository) Secret(ctx context.Context, e *directory.Entry) (string, error) {
	cached := r.Cache.ByID(e.ID)
	if cached == nil {
		return "", endpoints.NotFound(e.ID)
	}
	signing, err := r.readableSecret(ctx, cached)
	if err != nil {
		return "", err
	}
	return sharedSecret(e.Spec(), endpoint.Entry(signing, endpoint.SecretKey)), nil
}

// readableSecret is Forbidden unless REST made the endpoint, and its secret was generated or came through REST.
func (r *Repository) readableSecret(ctx context.Context, e *watch.Endpoint) (*corev1.Secret, error) {
	refusal := check.Forbidden("the secret of endpoint %s is managed in Kubernetes, and cannot be read here", e.ID)
	if !e.MadeByREST || e.Spec().SigningSecretName != "" {
		return nil, refusal
	}
	signing, lost, err := r.secrets.generated(ctx, e)
	if err != nil {
		return nil, err
	}
	if lost {
		return nil, secretLostError(e)
	}
	for _, set := range otherManagers(&signing.ObjectMeta) {
		if !set.hasSecret() {
			continue
		}
		// Another's write counts as Entrega's only if it is a restore, which brings back the endpoint too.
		live, err := r.getForWrite(ctx, &e.Entry)
		if err != nil {
			return nil, err
		}
		if !set.hasLabel(endpoint.UseLabel) || !isRestored(live.Object()) {
			return nil, refusal
		}
	}
	return signing, nil
}

func secretLostError(e *watch.Endpoint) error {
	return webhook.Errorf(webhook.Conflict, "the signing secret of endpoint %s is lost; have it restored, or rotate it", e.ID)
}

// rotating is a Rotation under way.
type rotating struct {
	repo  *Repository
	by    endpoints.Author
	asked endpoints.Rotation

	// request is the value by which the signing Secret remembers this rotation.
	request string
	// mark is the rotation's item in rotationKeysAnnotation. It is empty without an idempotency key.
	mark string
	// began is true if this request, and not an earlier one with the same key, has set the rotation off, or may have.
	began bool
}

// Rotate replaces the signing secret, and returns it once it signs. It is empty for a private key.
func (r *Repository) Rotate(ctx context.Context, by endpoints.Author, e *directory.Entry, rotation endpoints.Rotation) (string, error) {
	o := &rotating{repo: r, by: by, asked: rotation}
	err := retry.OnError(conflictBackoff, apierrors.IsConflict, func() error { return o.begin(ctx, e) })
	if o.began {
		by.AuditRotation(ctx, e)
	}
	if err != nil || o.asked.DryRun {
		return "", err
	}
	secret := o.asked.Secret
	_, err = r.await(ctx, e.Namespace, e.Name, func(*watch.Endpoint) bool {
		current := r.Cache.Rotated(e.ID, o.request)
		if secret == "" {
			secret = current
		}
		return current != ""
	})
	if err != nil && secret == "" {
		// Left standing, the request would later replace the secret with one that nobody was given.
		return "", errors.Join(err, o.withdraw(ctx, e))
	}
	return sharedSecret(e.Spec(), secret), err
}

// identify sets request and mark. With an idempotency key, a repeat gets the same ones, whichever database is in use.
func (o *rotating) identify(obj *entregav1.WebhookEndpoint) {
	key, keyed := rand.Text(), o.asked.IdempotencyKey != ""
	digest, secret := plainDigest, strconv.FormatBool(o.asked.Secret != "")
	if keyed {
		// The endpoint may remember the key by a fingerprint, which covers the secret too.
		if strings.Contains(obj.Annotations[rotationKeysAnnotation], o.repo.Fingerprint(string(obj.UID), o.asked.IdempotencyKey)[:20]) {
			digest, secret = o.repo.Fingerprint, o.asked.Secret
		}
		key = digest(string(obj.UID), o.asked.IdempotencyKey)[:20]
	}
	o.request = key
	if o.asked.Overlap != nil {
		o.request = endpoint.WithOverlap(key, o.asked.Overlap.Duration)
	}
	if keyed {
		o.mark = key + ":" + digest(o.request, secret)[:12]
	}
}

func (o *rotating) check(e *watch.Endpoint) error {
	switch {
	case e.Spec().SigningSecretName != "" && o.by.Request.IsTenant():
		return webhook.Errorf(webhook.Conflict, "only the provider can rotate the secret of endpoint %s", e.ID)
	case e.Spec().SigningSecretName != "":
		return webhook.Errorf(webhook.Conflict,
			"endpoint %s signs with a Secret of its owner's; move its entry secret to previous there, and set a new one", e.ID)
	case o.asked.Secret == "":
		return nil
	case !e.MadeByREST:
		return check.Forbidden("secret: endpoint %s is managed in Kubernetes, so it can only be given a generated secret here", e.ID)
	}
	return o.by.CheckGivenSecret(e.Spec(), o.asked.Secret)
}

// begin asks the operator for a generated secret, or writes the given one. Both writes are under optimistic locks.
func (o *rotating) begin(ctx context.Context, cached *directory.Entry) error {
	e, err := o.repo.getForWrite(ctx, cached)
	if err != nil {
		return err
	}
	if err := o.check(e); err != nil {
		return err
	}
	obj := e.Object().DeepCopy()
	if o.request == "" {
		o.identify(obj)
	}
	if err := o.noteKey(obj); err != nil {
		return err
	}
	signing, lost, err := o.repo.secrets.generated(ctx, e)
	if err != nil {
		return err
	}
	imports := o.asked.Secret != ""
	if endpoint.HasAnswered(obj, o.request) || signing != nil && endpoint.HasRotatedFor(signing, o.request) {
		if lost {
			return webhook.Errorf(webhook.Conflict, "Idempotency-Key: the secret that this rotation made is lost; rotate again with a new key")
		}
		isLatest := endpoint.IsLatestRotation(signing, o.request) &&
			!slices.ContainsFunc(otherManagers(&signing.ObjectMeta), func(set managedSet) bool { return set.hasSecret() })
		switch {
		case isLatest && !imports, imports && endpoint.Entry(signing, endpoint.SecretKey) == o.asked.Secret:
			return nil
		case isLatest:
			return errOtherRotation
		}
		return webhook.Errorf(webhook.Conflict, "Idempotency-Key: a later rotation has replaced the secret that this one made")
	}
	if o.asked.DryRun {
		return nil
	}
	// Before an import this withdraws any earlier request, which the operator would take for the latest again.
	request := o.request
	if imports {
		request = ""
	}
	metav1.SetMetaDataAnnotation(&obj.ObjectMeta, endpoint.RotateAnnotation, request)
	err = callAPIServer(ctx, o.repo.Client, func(ctx context.Context, c client.Client) error {
		if err := c.Patch(ctx, obj, lockedMergeFrom(e.Object())); err != nil || !imports {
			return err
		}
		return o.importSecret(ctx, c, obj, signing)
	})
	unanswered := errors.Is(err, context.DeadlineExceeded) || apierrors.IsTimeout(err)
	o.began = (err == nil || unanswered) && (imports || e.Object().Annotations[endpoint.RotateAnnotation] != request)
	return err
}

// noteKey refuses an idempotency key that one of the latest rotations has had with other content.
func (o *rotating) noteKey(obj *entregav1.WebhookEndpoint) error {
	marks := strings.Fields(obj.Annotations[rotationKeysAnnotation])
	if o.mark == "" || slices.Contains(marks, o.mark) {
		return nil
	}
	key, _, _ := strings.Cut(o.mark, ":")
	if slices.ContainsFunc(marks, func(mark string) bool { return strings.HasPrefix(mark, key) }) {
		return errOtherRotation
	}
	marks = append(marks[max(len(marks)-rememberedRotationKeys+1, 0):], o.mark)
	metav1.SetMetaDataAnnotation(&obj.ObjectMeta, rotationKeysAnnotation, strings.Join(marks, " "))
	return nil
}

// importSecret leaves the signing Secret as the operator would, had it generated the given secret. stored is nil if that
// Secret is lost, and the operator then adopts the new one.
func (o *rotating) importSecret(ctx context.Context, c client.Client, obj *entregav1.WebhookEndpoint, stored *corev1.Secret) error {
	signing := cmp.Or(stored.DeepCopy(), newSecret(obj.Namespace, endpoint.GeneratedSecretName(obj), nil))
	// Sending the current secret again must not end the overlap of the one before.
	if endpoint.Entry(signing, endpoint.SecretKey) != o.asked.Secret {
		endpoint.Rotate(signing, o.asked.Secret, o.repo.Clock.Now().Add(endpoint.OverlapOf(o.request)))
	}
	endpoint.RecordRotation(signing, o.request)
	if stored != nil {
		return c.Patch(ctx, signing, lockedMergeFrom(stored))
	}
	err := c.Create(ctx, signing)
	if apierrors.IsAlreadyExists(err) {
		// It has just been restored, so the rotation starts again from that.
		return apierrors.NewConflict(corev1.Resource("secrets"), signing.Name, err)
	}
	return err
}

// withdraw takes the request back, unless another caller's has replaced it.
func (o *rotating) withdraw(ctx context.Context, e *directory.Entry) error {
	return retry.OnError(conflictBackoff, apierrors.IsConflict, func() error {
		live, err := o.repo.Cache.Live(ctx, e.Namespace, e.Name)
		if err != nil || live == nil || live.Object().Annotations[endpoint.RotateAnnotation] != o.request {
			return fromKubernetes(err)
		}
		obj := live.Object().DeepCopy()
		obj.Annotations[endpoint.RotateAnnotation] = ""
		return o.repo.patch(ctx, obj, lockedMergeFrom(live.Object()))
	})
}
