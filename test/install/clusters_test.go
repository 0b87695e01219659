package install_test

import (
	"os"
	"path/filepath"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

const forRealClusters = `
headerPrefix: X-Acme
maxPayloadBytes: 4194304
maxRequests: 512
logLevel: debug
history: {port: 10260}
podSecurityContext: {runAsNonRoot: true}
securityContext: {allowPrivilegeEscalation: false}
services:
  rest: {annotations: {cloud.google.com/neg: '{"ingress": true}'}, labels: {team: hooks, app.kubernetes.io/name: other}}
endpointDefaults: {timeout: 5s}
operator: {podAnnotations: {who: operator}}
dispatcher:
  podLabels: {team: hooks, app.kubernetes.io/component: other}
  serviceAccount: {annotations: {iam.gke.io/gcp-service-account: sql}}
  extraVolumes: [{name: ca, secret: {secretName: db-ca}}]
  extraVolumeMounts: [{name: ca, mountPath: /etc/db}]
  sidecars: [{name: proxy, image: proxy}]
`

var _ = Describe("The chart", func() {
	It("fits a cluster's own rules, and keeps the labels that its selectors need", func() {
		values := filepath.Join(GinkgoT().TempDir(), "values.yaml")
		Expect(os.WriteFile(values, []byte(forRealClusters), 0o600)).To(Succeed())
		got := objects(offline.helm("template", "entrega", chart, "-f", values))
		operator, sending := deployment(got["Deployment/entrega-system/entrega-operator"]).Spec.Template, deployment(got[dispatcher]).Spec.Template
		for _, pod := range []corev1.PodSpec{operator.Spec, sending.Spec} {
			Expect(pod.SecurityContext).To(Equal(&corev1.PodSecurityContext{RunAsNonRoot: new(true)}))
			Expect(pod.Containers[0].SecurityContext).To(Equal(&corev1.SecurityContext{AllowPrivilegeEscalation: new(false)}))
			Expect(pod.Containers[0].Args).To(ContainElements("--history-bind-address=:10260", "--log-level=debug"))
			Expect(pod.Containers[0].Ports).To(ContainElement(corev1.ContainerPort{Name: "history", ContainerPort: 10260}))
		}
		Expect(operator.Annotations).To(And(HaveKeyWithValue("who", "operator"), HaveKey("entrega.dev/endpoint-defaults")))
		Expect(sending.Labels).To(And(HaveKeyWithValue("team", "hooks"), HaveKeyWithValue("app.kubernetes.io/component", "dispatcher")))
		Expect(sending.Spec.Containers[0].Args).To(ContainElements("--header-prefix=X-Acme", "--max-payload-bytes=4194304", "--max-requests=512"))
		Expect(sending.Spec.Volumes).To(ContainElement(HaveField("Name", "ca")))
		Expect(sending.Spec.Containers[0].VolumeMounts).To(ContainElement(HaveField("MountPath", "/etc/db")))
		Expect(sending.Spec.InitContainers).To(ConsistOf(HaveField("RestartPolicy", HaveValue(Equal(corev1.ContainerRestartPolicyAlways)))))
		rest := got["Service/entrega-system/entrega"]
		Expect(rest.GetAnnotations()).To(HaveKeyWithValue("cloud.google.com/neg", `{"ingress": true}`))
		Expect(rest.GetLabels()).To(And(HaveKeyWithValue("team", "hooks"), HaveKeyWithValue("app.kubernetes.io/name", "entrega")))
		Expect(got["ServiceAccount/entrega-system/entrega-dispatcher"].GetAnnotations()).To(HaveKey("iam.gke.io/gcp-service-account"))
		Expect(got["ServiceAccount/entrega-system/entrega-operator"].GetAnnotations()).To(BeEmpty())
	})

	It("has each flag of the dispatcher in the docs' table of values", func() {
		reference, err := os.ReadFile(filepath.Join(root, "docs/reference.md"))
		Expect(err).NotTo(HaveOccurred())
		install, err := os.ReadFile(filepath.Join(root, "docs/install.md"))
		Expect(err).NotTo(HaveOccurred())
		section := regexp.MustCompile(`(?s)## entrega dispatcher.*?## `).Find(reference)
		flags := regexp.MustCompile("(?m)^\\| (`--[a-z-]+`)").FindAllSubmatch(section, -1)
		Expect(flags).NotTo(BeEmpty())
		for _, flag := range flags {
			Expect(string(install)).To(ContainSubstring(string(flag[1])))
		}
	})
})
