package endpoint_test

import (
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = Describe("The rotations of a Secret", func() {
	It("keep a value that comes back, without taking it for the latest, and forget the oldest beyond 100", func() {
		secret := &corev1.Secret{}
		Expect(endpoint.IsLatestRotation(secret, "manifest")).To(BeFalse())
		endpoint.RecordRotation(secret, "manifest")
		for i := range 150 {
			request := strconv.Itoa(i)
			for _, seen := range []string{request, request, "manifest", "manifest"} {
				endpoint.RecordRotation(secret, seen)
				Expect(endpoint.IsLatestRotation(secret, request)).To(BeTrue())
				Expect(endpoint.IsLatestRotation(secret, "manifest")).To(BeFalse())
				Expect(endpoint.HasRotatedFor(secret, "manifest")).To(BeTrue())
			}
		}
		Expect(endpoint.HasRotatedFor(secret, "51")).To(BeTrue())
		Expect(endpoint.HasRotatedFor(secret, "50")).To(BeFalse())
	})
})
