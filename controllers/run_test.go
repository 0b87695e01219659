package controllers_test

import (
	"encoding/base64"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/controllers"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
)

var _ = Describe("the operator", func() {
	It("turns a filter that does not compile into a condition", func() {
		startOperator(controllers.Options{})
		create(newEndpoint(entregav1.WebhookEndpointSpec{Filter: "paylod.amount > 100"}))
		Eventually(crm).Should(beUnready("InvalidFilter", "line 1, column 1: undeclared reference to 'paylod'"))
		patch(`{"spec":{"filter":"payload.amount > 100","paused":true}}`)
		Eventually(crm).Should(haveCondition("Ready", "True", "Paused", "spec.paused"))
	})

	It("takes the warning threshold from the installation's defaults", func() {
		startOperator(controllers.Options{EndpointDefaultsFile: tempFile("autoDisable: {afterFailures: 5}")})
		createReady()
		patchStatus(`{"failureCount":3}`)
		Eventually(crm).Should(haveCondition("Degraded", "True", "ConsecutiveFailures", "threshold is 5"))
		patch(`{"spec":{"autoDisable":{"afterFailures":0}}}`)
		Eventually(crm).Should(haveCondition("Degraded", "False", "BelowThreshold", "no threshold"))
	})

	It("refuses bad options by name", func() {
		Expect(controllers.Run(ctx, operator.Config, controllers.Options{EndpointDefaultsFile: tempFile("timeout: 2d")})).
			To(MatchError(ContainSubstring(`timeout: "2d"`)))
		Expect(controllers.Run(ctx, operator.Config, controllers.Options{HistoryCertSecret: "a/b/c"})).
			To(MatchError(ContainSubstring("--history-cert-secret")))
	})

	It("leaves other namespaces alone, and writes nothing when nothing has changed", func() {
		elsewhere := newEndpoint(entregav1.WebhookEndpointSpec{})
		elsewhere.Namespace = "default"
		create(elsewhere)
		stop := startOperator(controllers.Options{})
		createReady()
		stop()
		version, secretVersion := crm().ResourceVersion, signingSecret().ResourceVersion

		clock.Step(time.Hour)
		startOperator(controllers.Options{})
		marker := newEndpoint(entregav1.WebhookEndpointSpec{Active: new(false)})
		marker.Name = "marker"
		create(marker)
		Eventually(events).Should(ConsistOf("Disabled"))
		Expect(crm().ResourceVersion).To(Equal(version))
		Expect(signingSecret().ResourceVersion).To(Equal(secretVersion))
		Expect(plane.Client.Get(ctx, client.ObjectKeyFromObject(elsewhere), elsewhere)).To(Succeed())
		Expect(elsewhere.Status.ID).To(BeEmpty())
	})

	It("serves one namespace while it may not list another, and that one too once it may", func() {
		other, err := plane.NewNamespace(ctx, "other")
		Expect(err).NotTo(HaveOccurred())
		kubectl("create", "serviceaccount", "limited", "-n", home)
		limited, err := plane.ServiceAccount(ctx, home, "limited")
		Expect(err).NotTo(HaveOccurred())
		bind := func(namespace string) {
			kubectl("create", "rolebinding", "limited", "-n", namespace, "--clusterrole=entrega-operator", "--serviceaccount="+home+":limited")
		}
		bind(namespace)
		startOperatorAs(limited, controllers.Options{Namespaces: []string{other}})
		createReady()

		bind(other)
		namespace = other
		createReady()
	})

	It("is ready while it waits for the Lease, and takes over", func() {
		holder := func() string {
			return kubectl("get", "lease", "entrega-operator", "-n", home, "-o", "jsonpath={.spec.holderIdentity}")
		}
		stopLeader := startOperator(controllers.Options{LeaderElect: true})
		createReady()
		leader := holder()

		address, err := proc.FreeAddress()
		Expect(err).NotTo(HaveOccurred())
		startOperator(controllers.Options{LeaderElect: true, HealthProbeBindAddress: address})
		Eventually(http.Get).WithArguments("http://" + address + "/readyz").Should(HaveHTTPStatus(http.StatusOK))
		Expect(holder()).To(Equal(leader))

		stopLeader()
		settle()
		Expect(holder()).NotTo(Equal(leader))
	})

	It("issues the history certificate before the APIService exists, injects it, and renews it with overlap", func() {
		// Each poll lets the issuer make another pass.
		stored := func() map[string][]byte {
			clock.Step(5 * time.Second)
			secret := &corev1.Secret{}
			Expect(client.IgnoreNotFound(plane.Client.Get(ctx, client.ObjectKey{Namespace: home, Name: "entrega-history-cert"}, secret))).To(Succeed())
			return secret.Data
		}
		caBundle := func() ([]byte, error) {
			clock.Step(5 * time.Second)
			return base64.StdEncoding.DecodeString(kubectl("get", "apiservice", "v1.history.entrega.dev", "-o", "jsonpath={.spec.caBundle}"))
		}
		logged := gbytes.NewBuffer()
		startOperator(controllers.Options{HistoryCertSecret: "entrega-history-cert", Logger: logr.FromSlogHandler(slog.NewTextHandler(logged, nil))})
		Eventually(stored).Should(HaveKey("tls.key"))
		Eventually(logged).Should(gbytes.Say("Issued the history API's certificate"))
		first := stored()
		certs, err := cert.ParseCertsPEM(first["tls.crt"])
		Expect(err).NotTo(HaveOccurred())
		Expect(certs[0].VerifyHostname("entrega-history.entrega-system.svc")).To(Succeed())

		kubectl("apply", "-f", "../config/history/service.yaml")
		DeferCleanup(func() { kubectl("delete", "-f", "../config/history/service.yaml") })
		Eventually(caBundle).Should(Equal(first["tls.crt"]))
		Expect(stored()).To(Equal(first))

		clock.Step(276 * 24 * time.Hour)
		Eventually(stored).ShouldNot(Equal(first))
		Eventually(caBundle).Should(BeEquivalentTo(string(stored()["tls.crt"]) + string(first["tls.crt"])))
	})
})
