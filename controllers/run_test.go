package controllers_test

import (
	"encoding/base64"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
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
		startOperator(controllers.Options{HistoryCertSecret: "entrega-history-cert"})
		Eventually(stored).Should(HaveKey("tls.key"))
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
