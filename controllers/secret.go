package controllers

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpointspec"
)

const endpointKind = "WebhookEndpoint"

// syncGeneratedSecret creates, adopts or rotates obj's generated Secret, and returns it as stored. It
// returns nil if obj names its own, and may return the Secret together with an error.
func (r *reconciler) syncGeneratedSecret(ctx context.Context, obj *entregav1.WebhookEndpoint) (*corev1.Secret, error) {
	if obj.Spec.SigningSecretName != "" {
		return nil, nil
	}
	key := client.ObjectKey{Namespace: obj.Namespace, Name: endpointspec.GeneratedSecretName(obj)}
	secret := &corev1.Secret{}
	err := r.client.Get(ctx, key, secret)
	if apierrors.IsNotFound(err) {
		// A new endpoint almost never has a Secret yet, so creating comes before asking.
		if obj.Status.SigningSecretName != key.Name && obj.Annotations[endpointspec.GeneratedSecretAnnotation] != key.Name {
			if created, err := r.createSecret(ctx, newGeneratedSecret(obj, key)); !apierrors.IsAlreadyExists(err) {
				return created, err
			}
		}
		if err = r.live.Get(ctx, key, secret); apierrors.IsNotFound(err) {
			return r.replaceLostSecret(ctx, obj, key)
		}
	}
	if err != nil {
		return nil, err
	}
	if secret.Labels[endpointspec.UseLabel] != endpointspec.UseEndpoint {
		return nil, fmt.Errorf("%q exists without the label %s=%s; add the label to use it, or delete it",
			key.Name, endpointspec.UseLabel, endpointspec.UseEndpoint)
	}
	return r.updateSecret(ctx, obj, secret)
}

func newGeneratedSecret(obj *entregav1.WebhookEndpoint, key client.ObjectKey) *corev1.Secret {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace,
			Name:      key.Name,
			Labels:    map[string]string{endpointspec.UseLabel: endpointspec.UseEndpoint},
		},
		Data: map[string][]byte{endpointspec.SecretKey: newSigningSecret(obj)},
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

func (r *reconciler) replaceLostSecret(ctx context.Context, obj *entregav1.WebhookEndpoint, key client.ObjectKey) (*corev1.Secret, error) {
	// The Secret is not lost if it was collected along with an endpoint that the cache still shows.
	var current entregav1.WebhookEndpoint
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(obj), &current); err != nil {
		return nil, err
	}
	if current.UID != obj.UID || current.DeletionTimestamp != nil {
		return nil, apierrors.NewNotFound(entregav1.GroupVersion.WithResource("webhookendpoints").GroupResource(), obj.Name)
	}
	replacement := newGeneratedSecret(obj, key)
	endpointspec.RecordReplacement(replacement)
	secret, err := r.createSecret(ctx, replacement)
	if err != nil {
		return nil, err
	}
	return secret, r.emit(ctx, obj, replacedNotice(secret))
}

func (r *reconciler) updateSecret(ctx context.Context, obj *entregav1.WebhookEndpoint, stored *corev1.Secret) (*corev1.Secret, error) {
	secret := stored.DeepCopy()
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	current, request := endpointspec.Entry(secret, endpointspec.SecretKey), obj.Annotations[endpointspec.RotateAnnotation]
	answered := secret.Annotations[endpointspec.RotatedForAnnotation]
	// A Secret restored from its data alone says nothing of past requests, and its value must survive.
	restored := answered == "" && !owns(obj, secret)
	expiry := endpointspec.PreviousExpiry(secret)

	var notices []notice
	switch {
	case current == "":
		secret.Data[endpointspec.SecretKey] = newSigningSecret(obj)
		endpointspec.RecordReplacement(secret)
		notices = append(notices, replacedNotice(secret))
	case request != "" && !endpointspec.HasRotatedFor(secret, request) && !restored:
		secret.Data[endpointspec.SecretKey], secret.Data[endpointspec.PreviousKey] = newSigningSecret(obj), []byte(current)
		// What is no Ed25519 key has signed nothing, and would keep the endpoint from being ready.
		if endpointspec.IsEd25519(&obj.Spec) && endpointspec.PublicKey(current) == "" {
			delete(secret.Data, endpointspec.PreviousKey)
		}
		until := r.clock.Now().Add(endpointspec.OverlapOf(request)).UTC().Format(time.RFC3339)
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, endpointspec.PreviousExpiresAnnotation, until)
		notices = append(notices, notice{corev1.EventTypeNormal, "SigningSecretRotated",
			fmt.Sprintf("Secret %q has a new signing secret. The previous one also signs until %s.", secret.Name, until)})
	case !expiry.IsZero() && !r.clock.Now().Before(expiry):
		delete(secret.Data, endpointspec.PreviousKey)
		delete(secret.Annotations, endpointspec.PreviousExpiresAnnotation)
	}
	setOwner(secret, obj)
	recordRotation(secret, obj)

	if equality.Semantic.DeepEqual(stored, secret) {
		return stored, nil
	}
	if err := r.client.Patch(ctx, secret, lockedMergeFrom(stored)); err != nil {
		return stored, fmt.Errorf("updating Secret %q: %w", stored.Name, err)
	}
	return secret, r.emit(ctx, obj, notices...)
}

// noteGeneratedSecret leaves the trace by which a restored endpoint is known to have had a Secret.
func (r *reconciler) noteGeneratedSecret(ctx context.Context, obj *entregav1.WebhookEndpoint, generated *corev1.Secret) error {
	if generated == nil || obj.Annotations[endpointspec.GeneratedSecretAnnotation] == generated.Name {
		return nil
	}
	base := obj.DeepCopy()
	metav1.SetMetaDataAnnotation(&obj.ObjectMeta, endpointspec.GeneratedSecretAnnotation, generated.Name)
	if err := r.client.Patch(ctx, obj, lockedMergeFrom(base)); err != nil {
		return fmt.Errorf("noting the generated Secret: %w", err)
	}
	return nil
}

// untilPreviousExpires returns zero if no previous secret is due to be removed.
func (r *reconciler) untilPreviousExpires(generated *corev1.Secret) time.Duration {
	if generated == nil || endpointspec.PreviousExpiry(generated).IsZero() {
		return 0
	}
	return max(endpointspec.PreviousExpiry(generated).Sub(r.clock.Now()), time.Second)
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

// recordRotation goes into the same write as the new secret, so that no request is carried out twice.
func recordRotation(secret *corev1.Secret, obj *entregav1.WebhookEndpoint) {
	if request := obj.Annotations[endpointspec.RotateAnnotation]; request != "" {
		endpointspec.RecordRotation(secret, request)
	}
}

func newSigningSecret(obj *entregav1.WebhookEndpoint) []byte {
	return []byte(endpointspec.NewSecret(obj.Spec.SigningKeyType))
}

// publicKey is empty for an HMAC endpoint, and while the signing Secret is unusable. generated may be nil.
func (r *reconciler) publicKey(ctx context.Context, obj *entregav1.WebhookEndpoint, generated *corev1.Secret) (string, error) {
	if !endpointspec.IsEd25519(&obj.Spec) {
		return "", nil
	}
	secret := generated
	if secret == nil {
		secret = &corev1.Secret{}
		err := r.client.Get(ctx, client.ObjectKey{Namespace: obj.Namespace, Name: endpointspec.SigningSecretName(obj)}, secret)
		if err != nil || secret.Labels[endpointspec.UseLabel] != endpointspec.UseEndpoint {
			return "", client.IgnoreNotFound(err)
		}
	}
	return endpointspec.PublicKey(endpointspec.Entry(secret, endpointspec.SecretKey)), nil
}

func replacedNotice(secret *corev1.Secret) notice {
	return notice{corev1.EventTypeWarning, "SigningSecretReplaced", replacedWarning(secret.Name)}
}

func replacedWarning(secretName string) string {
	return fmt.Sprintf("The signing secret was lost or not restored, so Secret %q holds a new one. "+
		"Give it to the receiver and remove that Secret's annotation entrega.dev/replacement, or write the old value back.", secretName)
}
