package install_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/entrega-dev/entrega/internal/testenv"
)

var _ = Describe("The kustomizations", func() {
	It("install pods that pass the restricted level, and undeploy down to the data", func() {
		c, plane := newCluster()
		for _, overlay := range []string{"default", "postgres"} {
			Expect(c.kubectl("apply", "-k", "config/"+overlay)).To(ContainSubstring("entrega-dispatcher"))
			var deployments appsv1.DeploymentList
			Expect(plane.Client.List(ctx, &deployments, client.InNamespace("entrega-system"))).To(Succeed())
			Expect(deployments.Items).To(HaveLen(2))
			for _, d := range deployments.Items {
				pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name}, Spec: d.Spec.Template.Spec}
				Expect(pod.Spec.Containers[0].Args).NotTo(ContainElement(HavePrefix("--allow")))
				Expect(plane.Client.Create(ctx, pod.DeepCopy(), client.DryRunAll)).To(Succeed())
				pod.Spec.SecurityContext = nil
				Expect(plane.Client.Create(ctx, pod, client.DryRunAll)).To(MatchError(ContainSubstring(`PodSecurity "restricted`)))
			}
		}
		Expect(c.run("", "make", "deploy", "IMG=registry.example.com:5000/entrega:v1")).NotTo(BeEmpty())
		Expect(c.kubectl("get", "deployments", "-n", "entrega-system", "-o", "jsonpath={..image}")).
			To(Equal("registry.example.com:5000/entrega:v1 registry.example.com:5000/entrega:v1"))
		c.addEndpoint()
		Expect(c.run("", "make", "undeploy")).To(ContainSubstring("v1.history.entrega.dev"))
		c.expectOnlyDataLeft()
	})
})

var _ = Describe("The Dockerfile", func() {
	It("builds a static program from just the files that it copies", func() {
		dockerfile, err := os.ReadFile(filepath.Join(root, "Dockerfile"))
		Expect(err).NotTo(HaveOccurred())
		// Go's cache depends on a package's directory, so in a temporary one every run would compile them all.
		dir, err := filepath.Abs(filepath.Join(root, "bin", "_dockerfile"))
		Expect(err).NotTo(HaveOccurred())
		Expect(os.RemoveAll(dir)).To(Succeed())
		Expect(os.MkdirAll(dir, 0o700)).To(Succeed())
		DeferCleanup(os.RemoveAll, dir)
		for line := range strings.Lines(string(dockerfile)) {
			words := strings.Fields(line)
			switch {
			case strings.HasPrefix(line, "COPY ") && !strings.Contains(line, "--from"):
				last := len(words) - 1
				args := append(append([]string{"-R"}, words[1:last]...), filepath.Join(dir, words[last]))
				Expect(offline.run("", "cp", args...)).To(BeEmpty())
			case strings.HasPrefix(line, "RUN ") && !strings.Contains(line, "go mod download"):
				build := exec.Command("sh", "-c", strings.TrimPrefix(line, "RUN "))
				build.Dir, build.Env = dir, append(os.Environ(), "TARGETOS=linux", "VERSION=v1.2.3", "GOFLAGS=-buildvcs=false")
				Expect(testenv.Output(build)).To(BeEmpty())
			}
		}
		Expect(filepath.Join(dir, "root/etc/ssl/certs/ca-certificates.crt")).To(BeARegularFile())
		program, err := elf.Open(filepath.Join(dir, "root", "entrega"))
		Expect(err).NotTo(HaveOccurred())
		defer program.Close()
		Expect(program.Progs).NotTo(ContainElement(HaveField("Type", elf.PT_INTERP)))
	})
})
