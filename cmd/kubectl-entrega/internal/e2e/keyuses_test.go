package e2e_test

import (
	"net/http"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/entrega-dev/entrega/internal/endpoint"
)

var _ = It("shows the last use of more keys than one page of REST holds", func() {
	keys := make([]string, 101)
	for i := range keys {
		keys[i] = "sk_live_0123456789_" + namespace + "_" + strconv.Itoa(i)
		Expect(sys.Client.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: namespace, Name: "key-" + strconv.Itoa(i), Labels: map[string]string{endpoint.UseLabel: endpoint.UseAPIKey},
			},
			StringData: map[string]string{"key": keys[i]},
		})).To(Succeed())
	}
	for _, key := range keys {
		Eventually(func() int { return rest(key, http.MethodGet, "/me", "") }).Should(Equal(http.StatusOK))
	}
	Eventually(func() string { return admin.succeeds("key", "list") }).Should(And(say("key-100"), Not(say("never"))))
})
