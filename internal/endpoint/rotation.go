package endpoint

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const rememberedRotations = 100

// HasRotatedFor reports whether a generated Secret has answered a value of RotateAnnotation. Earlier
// values count, because applying a manifest again brings its value back after REST has set another.
func HasRotatedFor(secret *corev1.Secret, request string) bool {
	return secret.Annotations[RotatedForAnnotation] == request || slices.Contains(rotations(secret), digest(request))
}

// IsLatestRotation reports whether a generated Secret has been rotated for a value of RotateAnnotation, and for none since.
func IsLatestRotation(secret *corev1.Secret, request string) bool {
	return slices.Index(rotations(secret), digest(request)) == 0
}

// RecordRotation notes that a generated Secret answers a value of RotateAnnotation. A value that has come
// back is remembered for longer, but has rotated nothing, so it stays behind the latest rotation.
func RecordRotation(secret *corev1.Secret, request string) {
	all, place := rotations(secret), 0
	if i := slices.Index(all, digest(request)); i >= 0 {
		all, place = slices.Delete(all, i, i+1), min(i, 1)
	}
	all = slices.Insert(all[:min(len(all), rememberedRotations-1)], place, digest(request))
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, RotatedForAnnotation, request)
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, rotationsAnnotation, strings.Join(all, " "))
}

// Rotate gives a generated Secret a new value. The one that it had also signs until the given time. If that was lost,
// only the new one signs.
func Rotate(secret *corev1.Secret, value string, until time.Time) {
	current := Entry(secret, SecretKey)
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[SecretKey] = []byte(value)
	if current == "" {
		delete(secret.Data, PreviousKey)
		delete(secret.Annotations, PreviousExpiresAnnotation)
		return
	}
	secret.Data[PreviousKey] = []byte(current)
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, PreviousExpiresAnnotation, until.UTC().Format(time.RFC3339))
}

// HoldsReplacement reports whether a generated Secret still has a value that took the place of a lost one unasked.
func HoldsReplacement(secret *corev1.Secret) bool {
	return secret.Annotations[replacementAnnotation] == digest(Entry(secret, SecretKey))
}

func rotations(secret *corev1.Secret) []string {
	return strings.Fields(secret.Annotations[rotationsAnnotation])
}

func digest(request string) string {
	sum := sha256.Sum256([]byte(request))
	return hex.EncodeToString(sum[:6])
}
