//go:build pods

package pods_test

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const (
	dispatchers = " -n entrega-system -l app.kubernetes.io/component=dispatcher"
	upgrade     = `helm upgrade entrega config/helm -n entrega-system --wait --timeout 10m --set image.repository="$REGISTRY/entrega" `
)

func storedEvents() []string {
	GinkgoHelper()
	return strings.Fields(run("kubectl get webhookevents -n probe -o name"))
}

// expectNoRestarts leaves out the operator, which rightly exits when an emulated node stalls for longer than its Lease.
func expectNoRestarts() {
	GinkgoHelper()
	Expect(strings.Fields(run(`kubectl get pods -o 'jsonpath={..restartCount}'` + dispatchers))).To(HaveEach("0"))
}

var _ = Describe("Entrega in pods", Ordered, func() {
	It("installs under restricted by the tutorial, and its history works at once", func() {
		startProbe()
		restrictNamespace()
		steps := blocks("tutorial.md", "# From an empty cluster to a customer in the portal")
		Expect(run(`IMG=$REGISTRY/entrega:$TAG` + "\n" + steps[0])).To(ContainSubstring("http://entrega.entrega-system:8080"))
		// The kubelet would take a minute or more to mount a certificate that came after the pod.
		Eventually(try).WithTimeout(40 * time.Second).WithArguments("kubectl get deliveries").Should(ContainSubstring("No resources found"))
		Expect(run("kubectl logs -n entrega-system deploy/entrega-operator")).To(ContainSubstring("Issued the history API's certificate"))
		Expect(run("kubectl logs" + dispatchers + " --tail=-1")).NotTo(ContainSubstring("no certificate yet"))
		run(steps[1])
		awaitService()
		Expect(run("HOOK=http://probe.probe:8080/unverified\n" + strings.Join(steps[2:], "") + `
			link=$(api /tenants/acme/tokens -d '{}' | jq -r .data.portalUrl)
			curl -sS --fail "$link" | grep -o '<html'
			KEY=${link#*token=} api /webhook-endpoints/deliveries | jq -r '.data[] | "portal:" + .status'`)).
			To(And(ContainSubstring("http://localhost:18080/portal/#token="), ContainSubstring("<html"), ContainSubstring("portal:succeeded")))
	})

	It("delivers over HTTPS with signatures that verify", func() {
		addProbeEndpoint()
		publish("5")
		expectAllDelivered()
	})

	It("replaces a deleted pod without a crash", func() {
		run("kubectl delete pod" + dispatchers + " --timeout=5m")
		awaitService()
		publish("5")
		expectAllDelivered()
		expectNoRestarts()
	})

	It("is backed up and restored as documented, running or not", func() {
		steps, backedUp := blocks("storage.md", "## Backups"), storedEvents()
		run(steps[0])
		for _, restore := range steps[1:3] {
			publish("2")
			expectAllDelivered()
			Expect(storedEvents()).To(HaveLen(len(backedUp) + 2))
			run(restore)
			awaitService()
			Expect(storedEvents()).To(Equal(backedUp))
		}
	})

	It("says that nothing is sent without a dispatcher, and lets a namespace be deleted", func() {
		run("kubectl scale -n entrega-system deploy/entrega-dispatcher --replicas=0; kubectl wait pod --for=delete --timeout=5m" + dispatchers)
		Eventually(try).WithArguments("kubectl entrega status probe -n probe || true").
			Should(And(MatchRegexp(`nothing\s+is\s+being\s+sent`), Not(ContainSubstring("Healthy"))))
		run("kubectl delete namespace shop --timeout=3m")
	})

	It("uninstalls, and leaves only the data", func() {
		Expect(run("kubectl get -n entrega-system secret/entrega-history-cert lease/entrega-operator")).NotTo(BeEmpty())
		run("helm uninstall entrega -n entrega-system --wait --timeout 5m")
		Eventually(try).WithArguments("kubectl get -n entrega-system pods,services,secrets,leases,pvc -o name").Should(Equal("persistentvolumeclaim/entrega-data\n"))
		Expect(run("kubectl get -n probe whe -o name")).To(ContainSubstring("probe"))
		removeEntrega()
	})

	It("upgrades from the previous release's image and chart, with deliveries waiting", func() {
		restrictNamespace()
		run(`helm install entrega "$ENTREGA_PODS_RELEASE_CHART" -n entrega-system --wait --timeout 10m \
			--set image.repository="$REGISTRY/release",image.tag="$TAG",'egress.allowCIDRs={10.0.0.0/8}'`)
		addProbeEndpoint()
		run(`kubectl patch -n probe whe/probe --type=merge -p '{"spec": {"paused": true}}'`)
		awaitService()
		before := probeTally()
		publish("10")
		Expect(probeTally()).To(And(HaveField("Arrived", before.Arrived), HaveField("Accepted", HaveLen(len(before.Accepted)+10))))

		run(upgrade + "--reuse-values")
		run(`kubectl get eventtypes,eventsources; kubectl patch -n probe whe/probe --type=merge -p '{"spec": {"paused": false}}'`)
		expectAllDelivered()
		awaitService()
		Expect(storedEvents()).To(HaveLen(10))
	})

	It("rolls replicas on PostgreSQL under load, and refuses no publish", func() {
		// These are the settings for OpenShift and Fargate, and a sidecar.
		Expect(os.WriteFile(filepath.Join(dir, "values.yaml"), []byte(`
replicas: 2
database: {type: postgres}
egress: {allowCIDRs: [10.0.0.0/8]}
history: {port: 10260}
podSecurityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
dispatcher:
  sidecars:
    - name: idle
      image: `+os.Getenv("ENTREGA_PODS_REGISTRY")+"/probe:"+os.Getenv("ENTREGA_PODS_TAG")+`
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`), 0o600)).To(Succeed())
		run("kubectl scale -n entrega-system deploy/entrega-dispatcher --replicas=0")
		run(`kubectl create -n entrega-system secret generic entrega-database --from-literal=url="$ENTREGA_PODS_DATABASE"` + "\n" +
			upgrade + `--set image.tag="$TAG" -f values.yaml`)
		awaitService()
		before := len(probeTally().Accepted)
		run(`old=$(kubectl get pods -o name` + dispatchers + `)
			while [[ ! -e rolled ]]; do kubectl get --raw ` + probeURL + `/publish?count=50; done &
			kubectl rollout restart -n entrega-system deploy/entrega-dispatcher
			kubectl rollout status -n entrega-system deploy/entrega-dispatcher --timeout=10m
			kubectl wait -n entrega-system --for=delete --timeout=5m $old
			touch rolled; wait $!`)
		AddReportEntry("Events published during the rollout", len(probeTally().Accepted)-before)
		Expect(len(probeTally().Accepted)).To(BeNumerically(">=", before+50))
		expectAllDelivered()
		expectNoRestarts()
	})
})
