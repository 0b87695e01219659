//go:build pods

// Package pods_test installs the image and the chart in the cluster of $KUBECONFIG. "make test-pods" prepares and runs it.
package pods_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

func TestPods(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(5 * time.Minute)
	SetDefaultEventuallyPollingInterval(2 * time.Second)
	RunSpecs(t, "Pods")
}

var (
	// dir is where commands run. It has the chart where a clone does.
	dir       string
	variables []string
)

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

var _ = BeforeSuite(func() {
	dir = GinkgoT().TempDir()
	root := must(programs.Root())
	Expect(os.Symlink(filepath.Join(root, "config"), filepath.Join(dir, "config"))).To(Succeed())
	path := []string{filepath.Dir(must(programs.Kubernetes("kubectl"))), filepath.Dir(must(programs.Helm())), filepath.Join(root, "bin"), os.Getenv("PATH")}
	variables = append(os.Environ(), "PATH="+strings.Join(path, ":"), "KUBECACHEDIR="+dir,
		"REGISTRY="+os.Getenv("ENTREGA_PODS_REGISTRY"), "TAG="+os.Getenv("ENTREGA_PODS_TAG"),
		"KEY="+rand.Text()+rand.Text(), "SIGNING_SECRET=whsec_"+base64.StdEncoding.EncodeToString([]byte(rand.Text())))
	Expect(run(`kubectl get --ignore-not-found crd/webhookendpoints.entrega.dev ns/entrega-system ns/shop ns/probe`)).
		To(BeEmpty(), "the suite deletes all of these, so the cluster must not have them")
	DeferCleanup(func() {
		removeEntrega()
		run(`kubectl delete --ignore-not-found ns/probe`)
	})
})

var _ = JustAfterEach(func() {
	if CurrentSpecReport().Failed() {
		_, _ = try(`kubectl get pods -A -o wide; kubectl get events -n entrega-system | tail -n 30
			kubectl logs -n entrega-system -l app.kubernetes.io/name=entrega --prefix --tail=30`)
	}
})

// try runs a script that stops at its first failure, and ends whatever that has left in the background.
func try(script string) (string, error) {
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n"+script)
	cmd.Dir, cmd.Env = dir, variables
	out, err := cmd.CombinedOutput()
	GinkgoWriter.Printf("%s %.100q\n%.3000s", time.Now().Format(time.TimeOnly), script, out)
	return string(out), err
}

func run(script string) string {
	GinkgoHelper()
	return must(try(script))
}

// blocks returns the shell blocks of a page of the docs that lie after one heading.
func blocks(page, heading string) (scripts []string) {
	GinkgoHelper()
	_, text, found := strings.Cut(string(must(os.ReadFile("../../docs/"+page))), heading+"\n")
	Expect(found).To(BeTrue())
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(text, -1) {
		scripts = append(scripts, match[1])
	}
	return scripts
}

func restrictNamespace() {
	run(`kubectl create namespace entrega-system; kubectl label namespace entrega-system pod-security.kubernetes.io/enforce=restricted`)
}

func removeEntrega() {
	run(`helm uninstall entrega -n entrega-system --ignore-not-found --wait --timeout 5m
		kubectl delete --ignore-not-found ns/entrega-system ns/shop crd/{webhookendpoints,eventtypes,eventsources,webhooksettings}.entrega.dev`)
}

// startProbe gives the probe a namespace with a key and an endpoint, which trusts only the probe's certificate.
func startProbe() {
	run(`kubectl create namespace probe
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout tls.key -out tls.crt -subj /CN=probe -addext subjectAltName=DNS:probe.probe
		kubectl create -n probe secret generic probe --from-file=tls.crt --from-file=tls.key
		kubectl create -n probe secret generic ca --from-file=ca.crt=tls.crt
		kubectl create -n probe secret generic signing --from-literal=secret="$SIGNING_SECRET"
		kubectl create -n probe secret generic key --from-literal=key="$KEY"
		kubectl label -n probe secret ca signing entrega.dev/use=endpoint
		kubectl label -n probe secret key entrega.dev/use=api-key
		kubectl wait -n probe serviceaccount/default --for=create --timeout=5m
		kubectl apply -n probe -f - <<YAML
{apiVersion: v1, kind: Service, metadata: {name: probe}, spec: {selector: {app: probe}, ports: [{name: http, port: 8080}, {name: https, port: 8443}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: probe, labels: {app: probe}}, spec: {volumes: [{name: secret, secret: {secretName: probe}}], containers: [{
  name: probe, image: "$REGISTRY/probe:$TAG", args: [serve], volumeMounts: [{name: secret, mountPath: /secret}],
  env: [{name: KEY, value: "$KEY"}, {name: SIGNING_SECRET, value: "$SIGNING_SECRET"}]}]}}
YAML`)
}

func addProbeEndpoint() {
	run(`kubectl wait -n probe pod/probe --for=condition=Ready --timeout=5m
		echo '{apiVersion: entrega.dev/v1, kind: WebhookEndpoint, metadata: {name: probe},
			spec: {url: "https://probe.probe:8443/hook", signingSecretName: signing, tls: {secretName: ca}}}' | kubectl apply -n probe -f -
		kubectl wait -n probe whe/probe --for=condition=Ready --timeout=5m`)
}

const probeURL = "/api/v1/namespaces/probe/pods/probe:8080/proxy"

func publish(count string) { run("kubectl get --raw " + probeURL + "/publish?count=" + count) }

type tally struct {
	Arrived, Accepted map[string]bool
	Forged            int
	Refusals          []string
}

func probeTally() (t tally) {
	GinkgoHelper()
	run("kubectl get --raw " + probeURL + "/tally >tally")
	Expect(json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "tally"))), &t)).To(Succeed())
	return t
}

// expectAllDelivered covers every event of the suite so far.
func expectAllDelivered() {
	GinkgoHelper()
	t := probeTally()
	Expect(t.Refusals).To(BeEmpty())
	Expect(t.Accepted).NotTo(BeEmpty())
	Eventually(probeTally).Should(And(HaveField("Arrived", t.Accepted), HaveField("Forged", 0)))
}

// awaitService waits until a new pod is behind the Service, which is a moment after it is ready.
func awaitService() {
	GinkgoHelper()
	run(`kubectl rollout status -n entrega-system deploy/entrega-dispatcher --timeout=10m`)
	Eventually(try).WithArguments("kubectl get deliveries -n probe >/dev/null").Should(Not(ContainSubstring("rror")))
}
