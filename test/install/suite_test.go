// Package install_test installs the kustomizations and the chart on a real API server.
package install_test

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

func TestInstall(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Installation")
}

const root = "../.."

var ctx = context.Background()

// cluster is a control plane, or none for commands that only render.
type cluster struct{ kubeconfig string }

var offline = cluster{kubeconfig: os.DevNull}

// newCluster starts a control plane that has nothing of Entrega's.
func newCluster() (cluster, *testenv.ControlPlane) {
	plane, err := testenv.Start(entregav1.AddToScheme)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)
	Expect(plane.Kubectl(ctx, "delete", "crd", "--all")).NotTo(BeEmpty())
	return cluster{plane.Kubeconfig}, plane
}

func (c cluster) run(stdin, path string, args ...string) (string, error) {
	kubectl, err := programs.Kubernetes("kubectl")
	Expect(err).NotTo(HaveOccurred())
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Stdin = root, strings.NewReader(stdin)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.kubeconfig, "KUBECTL="+kubectl, "KUBECACHEDIR="+GinkgoT().TempDir())
	return testenv.Output(cmd)
}

func (c cluster) kubectl(args ...string) (string, error) { return c.kubectlWith("", args...) }

func (c cluster) kubectlWith(stdin string, args ...string) (string, error) {
	path, err := programs.Kubernetes("kubectl")
	Expect(err).NotTo(HaveOccurred())
	return c.run(stdin, path, args...)
}

func (c cluster) helm(args ...string) (string, error) {
	path, err := programs.Helm()
	Expect(err).NotTo(HaveOccurred())
	return c.run("", path, append(args, "--namespace=entrega-system")...)
}

// addEndpoint stores an endpoint and a type, which removing the programs must keep.
func (c cluster) addEndpoint() {
	GinkgoHelper()
	const manifest = `{"apiVersion": "entrega.dev/v1", "kind": "WebhookEndpoint", "metadata": {"name": "crm"}, "spec": {"url": "https://crm.example.com"}}`
	Eventually(c.kubectlWith).WithArguments(manifest, "apply", "-f", "-").Should(ContainSubstring("crm"))
	const eventType = `{"apiVersion": "entrega.dev/v1", "kind": "EventType", "metadata": {"name": "order.paid"}}`
	Eventually(c.kubectlWith).WithArguments(eventType, "apply", "-f", "-").Should(ContainSubstring("order.paid"))
}

func (c cluster) expectOnlyDataLeft() {
	GinkgoHelper()
	Expect(c.kubectl("get", "-A", "-o", "name", "-l", "app.kubernetes.io/name=entrega",
		"apiservices,deployments,pdb,services,serviceaccounts,configmaps,roles,rolebindings,clusterroles,clusterrolebindings,"+
			"validatingadmissionpolicies,validatingadmissionpolicybindings")).To(BeEmpty())
	Expect(c.kubectl("get", "whe", "crm", "-o", "name")).NotTo(BeEmpty())
	Expect(c.kubectl("get", "eventtype", "order.paid", "-o", "name")).NotTo(BeEmpty())
	Expect(c.kubectl("get", "pvc", "entrega-data", "-n", "entrega-system", "-o", "jsonpath={.metadata.deletionTimestamp}")).To(BeEmpty())
}

// objects parses manifests, by kind, namespace and name.
func objects(manifests string, err error) map[string]*unstructured.Unstructured {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	all := map[string]*unstructured.Unstructured{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return all
		}
		Expect(err).NotTo(HaveOccurred())
		if object.Object != nil {
			all[object.GetKind()+"/"+object.GetNamespace()+"/"+object.GetName()] = object
		}
	}
}
