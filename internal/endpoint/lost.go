package endpoint

import (
	"bytes"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// ReasonSecretLost is that of an endpoint whose generated signing Secret is gone or empty. The receiver holds the lost
// value, so Entrega makes another only when a rotation is asked for.
const ReasonSecretLost = "SecretLost"

// SecretLostCause begins the message of that Problem. It names no Secret, so a tenant may read it.
const SecretLostCause = "The signing secret is lost."

// ExpectedSecretAnnotation names the Secret that is to be generated for an endpoint that REST creates. From then on it
// does the job of GeneratedSecretAnnotation, which would cost the operator one more write of the endpoint.
const ExpectedSecretAnnotation = "entrega.dev/expected-secret"

// ExpectsSecret reports whether obj's ExpectedSecretAnnotation is its own, and not that of an endpoint that it was copied from.
func ExpectsSecret(obj *entregav1.WebhookEndpoint) bool {
	expected := obj.Annotations[ExpectedSecretAnnotation]
	return expected != "" && expected == GeneratedSecretName(obj)
}

// AwaitsFirstSecret tells an endpoint that REST has just created from one that a backup has brought back without its
// status. It needs the managed fields. A restore either makes its own tool the manager of the annotation, or puts all
// managers back, and with them the operator's record of having named the Secret.
func AwaitsFirstSecret(obj *entregav1.WebhookEndpoint) bool {
	manages := func(manager, field string) bool {
		return slices.ContainsFunc(obj.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == manager && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+field+`"`))
		})
	}
	return manages(DispatcherManager, ExpectedSecretAnnotation) && !manages(OperatorManager, "signingSecretName")
}

// HadGeneratedSecret reports whether the operator has ever generated or adopted obj's signing Secret.
func HadGeneratedSecret(obj *entregav1.WebhookEndpoint) bool {
	name := GeneratedSecretName(obj)
	return obj.Status.SigningSecretName == name || obj.Annotations[GeneratedSecretAnnotation] == name ||
		ExpectsSecret(obj) && !AwaitsFirstSecret(obj)
}

// IsSecretLost reports whether obj's generated signing secret is lost. secret is its Secret, or nil if that is missing.
func IsSecretLost(obj *entregav1.WebhookEndpoint, secret *corev1.Secret) bool {
	switch {
	case obj.Spec.SigningSecretName != "":
		return false
	case secret == nil:
		return HadGeneratedSecret(obj)
	default:
		return Entry(secret, SecretKey) == ""
	}
}

func secretLostProblem(obj *entregav1.WebhookEndpoint) *Problem {
	return problemf(ReasonSecretLost, "%s Restore the entry %q of Secret %q, labelled %s=%s, or rotate the secret and give the receiver the new one.",
		SecretLostCause, SecretKey, GeneratedSecretName(obj), UseLabel, UseEndpoint)
}

// ShowsSecretLost reports whether a status says that the secret is lost. It reads the Ready
// condition's message, since the reason of a disabled endpoint is always Inactive.
func ShowsSecretLost(status *entregav1.WebhookEndpointStatus) bool {
	ready := meta.FindStatusCondition(status.Conditions, entregav1.ConditionReady)
	return ready != nil && strings.Contains(ready.Message, SecretLostCause)
}

// HasAnswered reports whether the endpoint itself remembers that a value of RotateAnnotation asks for nothing more.
func HasAnswered(obj *entregav1.WebhookEndpoint, request string) bool {
	return obj.Status.LastRotation == request || slices.Contains(answered(obj), digest(request))
}

// NoteAnswered makes HasAnswered true of one value.
func NoteAnswered(obj *entregav1.WebhookEndpoint, request string) {
	noteAnswered(obj, []string{digest(request)})
}

// NoteAnsweredBy makes HasAnswered true of every value that a generated Secret remembers.
func NoteAnsweredBy(obj *entregav1.WebhookEndpoint, secret *corev1.Secret) {
	digests := rotations(secret)
	noteAnswered(obj, digests[:min(len(digests), rememberedRotations)])
}

// noteAnswered leaves obj as it is if it has all the digests, so that a pass with nothing new writes nothing.
func noteAnswered(obj *entregav1.WebhookEndpoint, digests []string) {
	known := answered(obj)
	if !slices.ContainsFunc(digests, func(d string) bool { return !slices.Contains(known, d) }) {
		return
	}
	all := slices.Concat(digests, slices.DeleteFunc(known, func(d string) bool { return slices.Contains(digests, d) }))
	metav1.SetMetaDataAnnotation(&obj.ObjectMeta, AnsweredRotationsAnnotation, strings.Join(all[:min(len(all), rememberedRotations)], " "))
}

func answered(obj *entregav1.WebhookEndpoint) []string {
	return strings.Fields(obj.Annotations[AnsweredRotationsAnnotation])
}
