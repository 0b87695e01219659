package historyproxy

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
)

func TestProxy(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "History proxy")
}

var _ = It("lists every kind of the history API", func() {
	scheme := runtime.NewScheme()
	Expect(historyv1.AddToScheme(scheme)).To(Succeed())
	var kinds, listed []string
	for kind := range scheme.KnownTypes(historyv1.GroupVersion) {
		obj, err := scheme.New(historyv1.GroupVersion.WithKind(kind))
		Expect(err).NotTo(HaveOccurred())
		if _, named := obj.(metav1.Object); named {
			kinds = append(kinds, kind)
		}
	}
	for _, r := range resources.APIResources {
		if !strings.Contains(r.Name, "/") {
			listed = append(listed, r.Kind)
		}
	}
	Expect(listed).To(ConsistOf(kinds))
})
