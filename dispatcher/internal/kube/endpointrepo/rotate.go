package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/registry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

const (
	// rotationKeysAnnotation lists "key:content", both fingerprints, for the latest rotations that had an idempotency key.
	rotationKeysAnnotation = "entrega.dev/rotation-keys"
	rememberedRotationKeys = 10
)

// sharedSecret is empty for a private key, which receivers do not need and no reply holds.
func sharedSecret(obj *entregav1.WebhookEndpoint, secret string) string {
	if endpoint.IsEd25519(&obj.Spec) {
		return ""
	}
	return secret
}

// Secret returns the signing secret of an endpoint that REST made. It is empty for a private key.
func (r *Request) Secret(ctx context.Context, ref EndpointRef) (string, error) {
	e, err := r.find(ctx, auth.Manage, ref)
	if err != nil {
		return "", err
	}
	endTurn, err := r.takeTurn(ctx, e.Tenant)
	if err != nil {
		return "", err
	}
	defer endTurn()
	signing, err := r.s.readableSecret(ctx, e)
	if err != nil {
		return "", err
	}
	if err := r.auditSecretRead(ctx, e); err != nil {
		return "", err
	}
	return sharedSecret(e.Object, endpoint.Entry(signing, endpoint.SecretKey)), nil
}

func (r *Request) auditSecretRead(ctx context.Context, e *registry.Entry) error {
	if err := r.checkAuditRoom(ctx); err != nil {
		return err
	}
	return r.audit(ctx, webhook.AuditLine{Action: webhook.SecretRead, Tenant: e.Tenant, EndpointID: e.ID})
}

// readableSecret is Forbidden unless REST made the endpoint, and its secret was generated or came through REST.
func (s *Service) readableSecret(ctx context.Context, e *registry.Entry) (*corev1.Secret, error) {
	refusal := forbidden("the secret of endpoint %s is managed in Kubernetes, and cannot be read here", e.ID)
	if !madeByREST(e) || e.Object.Spec.SigningSecretName != "" {
		return nil, refusal
	}
	signing, lost, err := s.generatedSecret(ctx, e)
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
		live, err := s.settledLive(ctx, e)
		if err != nil {
			return nil, err
		}
		if !set.hasLabel(endpoint.UseLabel) || !isRestored(live.Object) {
			return nil, refusal
		}
	}
	return signing, nil
}

// generatedSecret reads live. A Secret that is lost is nil, or has no value.
func (s *Service) generatedSecret(ctx context.Context, e *registry.Entry) (signing *corev1.Secret, lost bool, err error) {
	if signing, err = s.readSecret(ctx, e.Namespace, endpoint.GeneratedSecretName(e.Object)); err != nil {
		return nil, false, err
	}
	lost = endpoint.IsSecretLost(e.Object, signing)
	if signing == nil && !lost {
		return nil, false, webhook.Errorf(webhook.Unavailable, "the operator has yet to generate the secret of endpoint %s", e.ID)
	}
	return signing, lost, nil
}

func secretLostError(e *registry.Entry) error {
	return webhook.Errorf(webhook.Conflict, "the signing secret of endpoint %s is lost; have it restored, or rotate it", e.ID)
}

// Rotation asks for a new signing secret. Every field is optional.
type Rotation struct {
	// Secret is the new one. By default it is generated.
	Secret string
	// Overlap is how long the old secret signs too.
	Overlap        *metav1.Duration
	IdempotencyKey string
	// DryRun makes every check, writes nothing and returns no secret.
	DryRun bool
}

// rotating is a Rotation under way.
type rotating struct {
	*Request
	asked Rotation

	// request is the value by which the signing Secret remembers this rotation.
	request string
	// mark is the rotation's item in rotationKeysAnnotation. It is empty without an idempotency key.
	mark string
	// began is true if this request, and not an earlier one with the same key, has set the rotation off, or may have.
	began bool
}

// RotateSecret replaces the signing secret, and returns it once it signs. It is empty for a private key.
func (r *Request) RotateSecret(ctx context.Context, ref EndpointRef, rotation Rotation) (string, error) {
	e, endTurn, err := r.findToChange(ctx, ref)
	if err != nil {
		return "", err
	}
	defer endTurn()
	ctx = context.WithoutCancel(ctx)
	o, err := r.newRotating(e, rotation)
	if err != nil {
		return "", err
	}
	err = retry.OnError(conflictBackoff, apierrors.IsConflict, func() error { return o.begin(ctx, e) })
	if o.began {
		r.auditDone(ctx, webhook.AuditLine{Action: webhook.SecretRotated, Tenant: e.Tenant, EndpointID: e.ID})
	}
	if err != nil || o.asked.DryRun {
		return "", err
	}
	secret := o.asked.Secret
	_, err = r.s.await(ctx, e.Namespace, e.Name, func(*registry.Entry) bool {
		current := r.s.registry.Rotated(e, o.request)
		if secret == "" {
			secret = current
		}
		return current != ""
	})
	if err != nil && secret == "" {
		// Left standing, the request would later replace the secret with one that nobody was given.
		return "", errors.Join(err, o.withdraw(ctx, e))
	}
	return sharedSecret(e.Object, secret), err
}

func (r *Request) newRotating(e *registry.Entry, rotation Rotation) (*rotating, error) {
	if err := checkIdempotencyKey(rotation.IdempotencyKey); err != nil {
		return nil, err
	}
	o := &rotating{Request: r, asked: rotation, request: rand.Text()}
	if rotation.IdempotencyKey != "" {
		o.request = r.s.store.Fingerprint(e.UID, rotation.IdempotencyKey)[:20]
	}
	key := o.request
	if overlap := rotation.Overlap; overlap != nil {
		if overlap.Duration < 0 || overlap.Duration > endpoint.MaxOverlap {
			return nil, invalid("overlap: must be from 0s to 720h")
		}
		o.request = endpoint.WithOverlap(o.request, overlap.Duration)
	}
	if rotation.IdempotencyKey != "" {
		o.mark = key + ":" + r.s.store.Fingerprint(o.request, rotation.Secret)[:12]
	}
	return o, nil
}

func (o *rotating) check(e *registry.Entry) error {
	switch {
	case e.Object.Spec.SigningSecretName != "" && o.isTenant():
		return webhook.Errorf(webhook.Conflict, "only the provider can rotate the secret of endpoint %s", e.ID)
	case e.Object.Spec.SigningSecretName != "":
		return webhook.Errorf(webhook.Conflict,
			"endpoint %s signs with a Secret of its owner's; move its entry secret to previous there, and set a new one", e.ID)
	case o.asked.Secret == "":
		return nil
	case !madeByREST(e):
		return forbidden("secret: endpoint %s is managed in Kubernetes, so it can only be given a generated secret here", e.ID)
	}
	return o.checkGivenSecret(&e.Object.Spec, o.asked.Secret)
}

// begin asks the operator for a generated secret, or writes the given one. Both writes are under optimistic locks.
func (o *rotating) begin(ctx context.Context, cached *registry.Entry) error {
	s := o.s
	e, err := s.settledLive(ctx, cached)
	if err != nil {
		return err
	}
	if err := o.check(e); err != nil {
		return err
	}
	obj := e.Object.DeepCopy()
	if err := o.noteKey(obj); err != nil {
		return err
	}
	signing, lost, err := s.generatedSecret(ctx, e)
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
		if isLatest || imports && endpoint.Entry(signing, endpoint.SecretKey) == o.asked.Secret {
			return nil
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
	err = s.write(ctx, func(ctx context.Context, c client.Client) error {
		if err := c.Patch(ctx, obj, lockedMergeFrom(e.Object)); err != nil || !imports {
			return err
		}
		return o.importSecret(ctx, c, obj, signing)
	})
	unanswered := errors.Is(err, context.DeadlineExceeded) || apierrors.IsTimeout(err)
	o.began = (err == nil || unanswered) && (imports || e.Object.Annotations[endpoint.RotateAnnotation] != request)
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
		return webhook.Errorf(webhook.Conflict, "Idempotency-Key: was already used for a rotation with other content")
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
		endpoint.Rotate(signing, o.asked.Secret, o.s.clock.Now().Add(endpoint.OverlapOf(o.request)))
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
func (o *rotating) withdraw(ctx context.Context, e *registry.Entry) error {
	return retry.OnError(conflictBackoff, apierrors.IsConflict, func() error {
		live, err := o.s.registry.Live(ctx, e.Namespace, e.Name)
		if err != nil || live == nil || live.Object.Annotations[endpoint.RotateAnnotation] != o.request {
			return fromKubernetes(err)
		}
		obj := live.Object.DeepCopy()
		obj.Annotations[endpoint.RotateAnnotation] = ""
		return o.s.write(ctx, func(ctx context.Context, c client.Client) error {
			return c.Patch(ctx, obj, lockedMergeFrom(live.Object))
		})
	})
}
