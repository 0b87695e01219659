package controllers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

const (
	endpointKind  = "WebhookEndpoint"
	reasonRotated = "SigningSecretRotated"
)

var endpointResource = entregav1.GroupVersion.WithResource("webhookendpoints").GroupResource()

// syncGeneratedSecret creates, adopts or rotates obj's generated Secret, and returns it as stored. It
// returns nil if obj names its own or if the Secret is lost, and may return the Secret together with an error.
func (r *reconciler) syncGeneratedSecret(ctx context.Context, obj *entregav1.WebhookEndpoint) (*corev1.Secret, error) {
	if obj.Spec.SigningSecretName != "" {
		return nil, nil
	}
	key := client.ObjectKey{Namespace: obj.Namespace, Name: endpoint.GeneratedSecretName(obj)}
	secret := &corev1.Secret{}
	err := r.client.Get(ctx, key, secret)
	if apierrors.IsNotFound(err) {
		// A new endpoint almost never has a Secret yet, so this tries to create one without a live read first.
		hadOne := endpoint.HadGeneratedSecret(obj)
		if !hadOne {
			if created, err := r.createSecret(ctx, newGeneratedSecret(obj, key)); !apierrors.IsAlreadyExists(err) {
				return created, err
			}
		}
		err = r.live.Get(ctx, key, secret)
		if hadOne && apierrors.IsNotFound(err) {
			return r.rotateLostSecret(ctx, obj, key)
		}
	}
	if err != nil {
		return nil, err
	}
	if secret.Labels[endpoint.UseLabel] != endpoint.UseEndpoint {
		return nil, fmt.Errorf("%q exists without the label %s=%s; add the label to use it, or delete it",
			key.Name, endpoint.UseLabel, endpoint.UseEndpoint)
	}
	return r.updateSecret(ctx, obj, secret)
}

func newGeneratedSecret(obj *entregav1.WebhookEndpoint, key client.ObjectKey) *corev1.Secret {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace,
			Name:      key.Name,
			Labels:    map[string]string{endpoint.UseLabel: endpoint.UseEndpoint},
		},
		Data: map[string][]byte{endpoint.SecretKey: []byte(endpoint.NewSecret(obj.Spec.SigningKeyType))},
	}
	setOwner(secret, obj)
	recordRotation(secret, obj)
	return secret
}

func (r *reconciler) createSecret(ctx context.Context, secret *corev1.Secret) (*corev1.Secret, error) {
	if err := r.client.Create(ctx, secret); err != nil {
		return nil, err
	}
	return secret, nil
}

// rotateLostSecret makes a Secret in the place of a missing one if a rotation asks for that. Otherwise it returns nil.
func (r *reconciler) rotateLostSecret(ctx context.Context, obj *entregav1.WebhookEndpoint, key client.ObjectKey) (*corev1.Secret, error) {
	if asked, err := r.asksToReplaceLostSecret(ctx, obj); !asked {
		return nil, err
	}
	// No optimistic lock guards a create. The cache may show an endpoint that is deleted, or a request that was answered.
	var current entregav1.WebhookEndpoint
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(obj), &current); err != nil {
		return nil, err
	}
	if current.ResourceVersion != obj.ResourceVersion {
		return nil, apierrors.NewConflict(endpointResource, obj.Name, errors.New("the cache is behind"))
	}
	secret, err := r.createSecret(ctx, newGeneratedSecret(obj, key))
	if err != nil {
		return nil, err
	}
	return secret, r.emit(ctx, obj, lostSecretRotatedNotice(secret))
}

// asksToReplaceLostSecret reports whether obj has a rotation request that is new. One that an endpoint brings with it
// from a backup is not, since its Secret may be on the way: that request is noted as answered.
func (r *reconciler) asksToReplaceLostSecret(ctx context.Context, obj *entregav1.WebhookEndpoint) (bool, error) {
	switch request := obj.Annotations[endpoint.RotateAnnotation]; {
	case request == "" || endpoint.HasAnswered(obj, request):
		return false, nil
	case obj.Status.SigningSecretName == endpoint.GeneratedSecretName(obj):
		return true, nil
	default:
		return false, r.annotate(ctx, obj, func(noted *entregav1.WebhookEndpoint) { endpoint.NoteAnswered(noted, request) })
	}
}

func (r *reconciler) updateSecret(ctx context.Context, obj *entregav1.WebhookEndpoint, stored *corev1.Secret) (*corev1.Secret, error) {
	rotates, err := r.asksToRotate(ctx, obj, stored)
	if err != nil {
		return nil, err
	}
	secret := stored.DeepCopy()
	var notices []notice
	switch {
	case rotates:
		notices = append(notices, r.rotate(obj, secret))
	case r.overlaps.haveEnded(secret):
		delete(secret.Data, endpoint.PreviousKey)
		delete(secret.Annotations, endpoint.PreviousExpiresAnnotation)
	}
	setOwner(secret, obj)
	if !endpoint.IsSecretLost(obj, secret) {
		recordRotation(secret, obj)
	}

	if equality.Semantic.DeepEqual(stored, secret) {
		return stored, nil
	}
	if err := r.client.Patch(ctx, secret, lockedMergeFrom(stored)); err != nil {
		return stored, fmt.Errorf("updating Secret %q: %w", stored.Name, err)
	}
	return secret, r.emit(ctx, obj, notices...)
}

func (r *reconciler) asksToRotate(ctx context.Context, obj *entregav1.WebhookEndpoint, secret *corev1.Secret) (bool, error) {
	switch request := obj.Annotations[endpoint.RotateAnnotation]; {
	case request == "" || endpoint.HasRotatedFor(secret, request) || endpoint.HasAnswered(obj, request):
		return false, nil
	case endpoint.IsSecretLost(obj, secret):
		return r.asksToReplaceLostSecret(ctx, obj)
	default:
		// A Secret restored from its data alone says nothing of past requests, and its value must survive.
		return secret.Annotations[endpoint.RotatedForAnnotation] != "" || owns(obj, secret), nil
	}
}

// rotate gives secret a new value, and lets the one that it had, if any, sign for the overlap that obj asks for.
func (r *reconciler) rotate(obj *entregav1.WebhookEndpoint, secret *corev1.Secret) notice {
	current := endpoint.Entry(secret, endpoint.SecretKey)
	until := r.clock.Now().Add(endpoint.OverlapOf(obj.Annotations[endpoint.RotateAnnotation]))
	endpoint.Rotate(secret, endpoint.NewSecret(obj.Spec.SigningKeyType), until)
	if current == "" {
		return lostSecretRotatedNotice(secret)
	}
	// A previous value that is not an Ed25519 key has signed nothing, and would keep the endpoint from being ready.
	if endpoint.IsEd25519(&obj.Spec) && endpoint.PublicKey(current) == "" {
		delete(secret.Data, endpoint.PreviousKey)
	}
	return notice{corev1.EventTypeNormal, reasonRotated, fmt.Sprintf("Secret %q has a new signing secret. The previous one also signs until %s.",
		secret.Name, secret.Annotations[endpoint.PreviousExpiresAnnotation])}
}

// noteGeneratedSecret keeps on the endpoint what must be known if the Secret is lost, or is restored later than the
// endpoint: that there was one, and which rotation requests it had answered.
func (r *reconciler) noteGeneratedSecret(ctx context.Context, obj *entregav1.WebhookEndpoint, generated *corev1.Secret) error {
	if generated == nil {
		return nil
	}
	return r.annotate(ctx, obj, func(noted *entregav1.WebhookEndpoint) {
		if !endpoint.ExpectsSecret(noted) {
			metav1.SetMetaDataAnnotation(&noted.ObjectMeta, endpoint.GeneratedSecretAnnotation, generated.Name)
		}
		endpoint.NoteAnsweredBy(noted, generated)
	})
}

// annotate writes the annotations that edit changes, if any. It leaves the stored object in obj.
func (r *reconciler) annotate(ctx context.Context, obj *entregav1.WebhookEndpoint, edit func(*entregav1.WebhookEndpoint)) error {
	noted := obj.DeepCopy()
	edit(noted)
	if maps.Equal(noted.Annotations, obj.Annotations) {
		return nil
	}
	if err := r.writeEndpoint(ctx, noted, obj); err != nil {
		return fmt.Errorf("noting the generated Secret: %w", err)
	}
	*obj = *noted
	return nil
}

// setOwner replaces the reference to an earlier endpoint of the same name, which would get the Secret
// collected. It does not block the owner's deletion, which would take a permission on finalizers.
func setOwner(secret *corev1.Secret, obj *entregav1.WebhookEndpoint) {
	if owns(obj, secret) {
		return
	}
	secret.OwnerReferences = slices.DeleteFunc(secret.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return ref.Kind == endpointKind && ref.Name == obj.Name
	})
	secret.OwnerReferences = append(secret.OwnerReferences, metav1.OwnerReference{
		APIVersion: entregav1.GroupVersion.String(),
		Kind:       endpointKind,
		Name:       obj.Name,
		UID:        obj.UID,
		// An object has one controller at most, and a Secret may have been restored by one.
		Controller: new(metav1.GetControllerOf(secret) == nil),
	})
}

func owns(obj *entregav1.WebhookEndpoint, secret *corev1.Secret) bool {
	return slices.ContainsFunc(secret.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == obj.UID })
}

// recordRotation marks the request as answered in the same write as the new secret, so that no request is carried out twice.
func recordRotation(secret *corev1.Secret, obj *entregav1.WebhookEndpoint) {
	if request := obj.Annotations[endpoint.RotateAnnotation]; request != "" {
		endpoint.RecordRotation(secret, request)
	}
}

// publicKey is empty for an HMAC endpoint, and while the signing Secret is unusable. generated may be nil.
func (r *reconciler) publicKey(ctx context.Context, obj *entregav1.WebhookEndpoint, generated *corev1.Secret) (string, error) {
	if !endpoint.IsEd25519(&obj.Spec) {
		return "", nil
	}
	secret := generated
	if secret == nil {
		secret = &corev1.Secret{}
		err := r.client.Get(ctx, client.ObjectKey{Namespace: obj.Namespace, Name: endpoint.SigningSecretName(obj)}, secret)
		if err != nil || secret.Labels[endpoint.UseLabel] != endpoint.UseEndpoint {
			return "", client.IgnoreNotFound(err)
		}
	}
	return endpoint.PublicKey(endpoint.Entry(secret, endpoint.SecretKey)), nil
}

func lostSecretRotatedNotice(secret *corev1.Secret) notice {
	return notice{corev1.EventTypeNormal, reasonRotated,
		fmt.Sprintf("Secret %q has a new signing secret in the place of the lost one. Give it to the receiver now.", secret.Name)}
}

func replacedWarning(secretName string) string {
	return fmt.Sprintf("The signing secret was lost or not restored, so Secret %q holds a new one. "+
		"Give it to the receiver and remove that Secret's annotation entrega.dev/replacement, or write the old value back.", secretName)
}
