package endpointrepo

import (
	"encoding/json"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
)

func released(name string) string {
	GinkgoHelper()
	return strings.TrimSpace(string(must(os.ReadFile("testdata/released-" + name))))
}

// Endpoints keep digests of these texts in their annotations, so the files in testdata must never change.
var _ = Describe("What a release has stored on endpoints", func() {
	DescribeTable("still matches the repeat of a keyed create", func(request func() string) {
		var n endpoints.NewEndpoint
		Expect(json.Unmarshal([]byte(request()), &n)).To(Succeed())
		n.IdempotencyKey, n.DryRun = "is left out", true
		Expect(json.Marshal(n)).To(BeEquivalentTo(request()))
	},
		Entry("with every key", func() string { return released("create.json") }),
		Entry("with none that is optional", func() string { return `{"url":"https://acme.example"}` }),
		Entry("with empty lists and objects", func() string {
			return `{"url":"https://acme.example","retry":{"intervals":[]},"autoDisable":{},"signatures":[],"batch":{},"tls":{}}`
		}))

	It("still marks the fields that REST has set", func() {
		obj := &entregav1.WebhookEndpoint{}
		Expect(json.Unmarshal([]byte(released("spec.json")), &obj.Spec)).To(Succeed())
		markSetByREST(obj, changedFields(&entregav1.WebhookEndpointSpec{}, &obj.Spec))
		Expect(obj.Annotations).To(Equal(map[string]string{"entrega.dev/set-by-rest": released("marks.txt")}))
	})
})
