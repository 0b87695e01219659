package install_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

var _ = Describe("The admission policy", func() {
	It("lets the dispatcher write only the Secrets of REST's endpoints and of ledgers, wherever the chart is installed", func() {
		c, plane := newCluster()
		helm, err := programs.Helm()
		Expect(err).NotTo(HaveOccurred())
		Expect(c.run("", helm, "install", "entrega", chart, "--namespace=hooks", "--create-namespace", "--set=history.enabled=false")).To(ContainSubstring("deployed"))
		identity, err := plane.ServiceAccount(ctx, "hooks", "entrega-dispatcher")
		Expect(err).NotTo(HaveOccurred())
		asDispatcher, err := client.New(identity.Config, client.Options{})
		Expect(err).NotTo(HaveOccurred())

		secret := func(name, use string, kind corev1.SecretType) *corev1.Secret {
			s := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Type: kind}
			if use != "" {
				s.Labels = map[string]string{"entrega.dev/use": use}
			}
			return s
		}
		label := func(use string) client.Patch {
			return client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"entrega.dev/use":`+use+`,"touched":"yes"}}}`))
		}
		beDenied := MatchError(ContainSubstring("the dispatcher may write only"))
		Eventually(func() error { return asDispatcher.Create(ctx, secret("first", "", ""), client.DryRunAll) }).Should(beDenied)

		for _, other := range []*corev1.Secret{
			secret("database", "endpoint", ""), secret("rest-unlabelled", "", ""), secret("rest-key", "api-key", ""), secret("rest-typed", "endpoint", "example.com/other"),
			secret("rest-ledger", "ledger", ""), secret("entrega-ledger-key", "api-key", ""),
		} {
			Expect(asDispatcher.Create(ctx, other.DeepCopy())).To(beDenied, other.Name)
			Expect(plane.Client.Create(ctx, other)).To(Succeed())
			Expect(asDispatcher.Patch(ctx, other, label(`"endpoint"`))).To(beDenied, other.Name)
			Expect(asDispatcher.Delete(ctx, other)).To(beDenied, other.Name)
		}

		ledger := secret("entrega-ledger-own", "ledger", "")
		Expect(asDispatcher.Create(ctx, ledger)).To(Succeed())
		Expect(asDispatcher.Patch(ctx, ledger, label(`"api-key"`))).To(beDenied)
		Expect(asDispatcher.Delete(ctx, ledger)).To(Succeed())

		own := secret("rest-own", "endpoint", "")
		Expect(asDispatcher.Create(ctx, own)).To(Succeed())
		Expect(asDispatcher.Patch(ctx, own, label(`"endpoint"`))).To(Succeed())
		Expect(asDispatcher.Patch(ctx, own, label(`"api-key"`))).To(beDenied)
		Expect(asDispatcher.Patch(ctx, own, label("null"))).To(beDenied)
		Expect(asDispatcher.Delete(ctx, own)).To(Succeed())
	})
})
