package install_test

import (
	"maps"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	chart       = "config/helm"
	onPostgres  = "--set=database.type=postgres,replicas=3"
	dispatcher  = "Deployment/entrega-system/entrega-dispatcher"
	everyOption = "--set=namespaces={default},retention=48h,egress.allowHTTP=true,egress.allowCIDRs={10.0.0.0/8,fd00::/8}," +
		"egress.allowSchemes={sqs,kafka+tls},egress.allowSourceCIDRs={10.1.0.0/16}," +
		"endpointDefaults.autoDisable.minDuration=1h,endpointDefaults.signatures[0].preset=stripe,history.enabled=false,networkPolicy.enabled=true," +
		"ingress.enabled=true,ingress.host=hooks.example.com,ingress.tlsSecretName=hooks,image.pullSecrets={pull}"
)

func deployment(object *unstructured.Unstructured) (d appsv1.Deployment) {
	GinkgoHelper()
	Expect(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &d, true)).To(Succeed())
	return d
}

var _ = Describe("The chart", func() {
	DescribeTable("agrees with the kustomization", func(overlay string, values ...string) {
		want := objects(offline.kubectl("kustomize", "config/"+overlay))
		delete(want, "Namespace//entrega-system")
		got := objects(offline.helm(append([]string{"template", "entrega", chart}, values...)...))
		Expect(slices.Sorted(maps.Keys(got))).To(Equal(slices.Sorted(maps.Keys(want))))
		for name, object := range got {
			annotations := object.GetAnnotations()
			if delete(annotations, "helm.sh/resource-policy"); len(annotations) == 0 {
				annotations = nil
			}
			object.SetAnnotations(annotations)
			if object.GetKind() == "Deployment" {
				Expect(deployment(object)).To(BeComparableTo(deployment(want[name])), name)
			} else {
				Expect(object.Object).To(BeComparableTo(want[name].Object), name)
			}
		}
	},
		Entry("on SQLite", "default"),
		Entry("on PostgreSQL", "postgres", onPostgres),
	)

	DescribeTable("refuses", func(value, cause string) {
		Expect(offline.helm("template", "entrega", chart, "--set="+value)).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry("SQLite with several replicas", "replicas=2", "SQLite serves one replica"),
		Entry("a mail server without a sender", "mail.secretName=smtp", "mail needs both"),
		Entry("a misspelt value", "egress.allowHttp=true", "'allowHttp' not allowed"),
		Entry("a duration in days", "endpointDefaults.timeout=2d", "/endpointDefaults/timeout"),
		Entry("an unknown signature", "endpointDefaults.signatures[0].preset=paypal", "/endpointDefaults/signatures/0/preset"),
		Entry("an Ingress without a host", "ingress.enabled=true", "ingress.host must be set"),
	)

	It("turns values into flags, and narrows permissions to the namespaces", func() {
		got := objects(offline.helm("template", "entrega", chart, everyOption, "--set=serviceMonitor.enabled=true"))
		Expect(deployment(got[dispatcher]).Spec.Template.Spec.Containers[0].Args).To(HaveExactElements(
			"dispatcher", HavePrefix("--database="), "--public-url=https://hooks.example.com", "--retention=48h", "--allow-http", "--allow-cidr=10.0.0.0/8", "--allow-cidr=fd00::/8",
			"--allow-scheme=sqs", "--allow-scheme=kafka+tls", "--allow-source-cidr=10.1.0.0/16",
			"--namespaces=default", "--endpoint-defaults=/etc/entrega/defaults/defaults.yaml"))
		Expect(got).To(And(HaveKey("RoleBinding/default/entrega-dispatcher"), HaveKey("ServiceMonitor/entrega-system/entrega")))
		Expect(got).NotTo(Or(HaveKey(HavePrefix("ClusterRoleBinding/")), HaveKey(HavePrefix("APIService/"))))
	})

	It("gives the portal its address, origins and theme", func() {
		got := objects(offline.helm("template", "entrega", chart, everyOption,
			"--set=portal.publicURL=https://example.com/hooks,portal.allowOrigins={https://app.example.com},portal.theme.color=#4f46e5",
			"--set=portal.signInURL=https://app.example.com/webhooks"))
		pod := deployment(got[dispatcher]).Spec.Template.Spec
		Expect(pod.Containers[0].Args).To(ContainElements(
			"--public-url=https://example.com/hooks", "--allow-origin=https://app.example.com", "--portal-theme=/etc/entrega/portal/theme.yaml",
			"--portal-sign-in-url=https://app.example.com/webhooks"))
		Expect(pod.Containers[0].VolumeMounts).To(ContainElement(And(HaveField("Name", "portal-theme"), HaveField("MountPath", "/etc/entrega/portal"))))
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == "portal-theme" })]
		Expect(got["ConfigMap/entrega-system/"+volume.ConfigMap.Name].Object).To(HaveKeyWithValue("data", HaveKeyWithValue("theme.yaml", MatchYAML(`color: "#4f46e5"`))))
	})

	It("takes the mail server's URL from a Secret", func() {
		got := objects(offline.helm("template", "entrega", chart, everyOption,
			"--set=mail.secretName=smtp,mail.from=Shop: <hooks@example.com>,mail.link=https://app.example.com/webhooks"))
		container := deployment(got[dispatcher]).Spec.Template.Spec.Containers[0]
		Expect(container.Args).To(ContainElements("--mail-from=Shop: <hooks@example.com>", "--mail-link=https://app.example.com/webhooks"))
		Expect(container.Env).To(ContainElement(And(
			HaveField("Name", "ENTREGA_SMTP_URL"), HaveField("ValueFrom.SecretKeyRef", And(HaveField("Name", "smtp"), HaveField("Key", "url"))))))
	})

	It("mounts the whole Secret of encryption keys, so that a new entry reaches running pods", func() {
		pod := deployment(objects(offline.helm("template", "entrega", chart, "--set=encryption.secretName=keys"))[dispatcher]).Spec.Template.Spec
		Expect(pod.Volumes).To(ContainElement(And(HaveField("Name", "encryption-keys"), HaveField("Secret.SecretName", "keys"), HaveField("Secret.Items", BeEmpty()))))
		Expect(pod.Containers[0].VolumeMounts).To(ContainElement(And(
			HaveField("Name", "encryption-keys"), HaveField("MountPath", "/etc/entrega/encryption"), HaveField("SubPath", ""))))
		Expect(pod.Containers[0].Args).To(ContainElement("--encryption-keys=/etc/entrega/encryption"))
	})

	It("mounts REST's certificate, and grants token reviews when asked", func() {
		got := objects(offline.helm("template", "entrega", chart, everyOption, "--set=api.tlsSecretName=rest-tls,api.tokenReviews=true"))
		pod := deployment(got[dispatcher]).Spec.Template.Spec
		Expect(pod.Volumes).To(ContainElement(And(HaveField("Name", "api-cert"), HaveField("Secret.SecretName", "rest-tls"))))
		Expect(pod.Containers[0].VolumeMounts).To(ContainElement(And(HaveField("Name", "api-cert"), HaveField("MountPath", "/etc/entrega/api"))))
		Expect(pod.Containers[0].Args).To(ContainElement("--api-cert-dir=/etc/entrega/api"))
		Expect(got).To(HaveKey("ClusterRoleBinding//entrega-token-reviews"))
	})

	It("installs, upgrades and uninstalls with both databases' values, keeping the CRD and the data", func() {
		c, _ := newCluster()
		for _, database := range []string{"--set=database.type=sqlite", onPostgres} {
			Expect(c.helm("install", "entrega", chart, "--create-namespace", database)).To(ContainSubstring("STATUS: deployed"))
			c.addEndpoint()
			// The operator's field must survive an upgrade, and not conflict with it.
			const apiService = "apiservice/v1.history.entrega.dev"
			Expect(c.kubectl("patch", apiService, "--type=merge", "-p", `{"spec":{"caBundle":"Y2E="}}`)).To(ContainSubstring("patched"))
			Expect(c.helm("upgrade", "entrega", chart, database, "--set=image.tag=v2")).To(ContainSubstring("REVISION: 2"))
			Expect(c.kubectl("get", apiService, "-o", "jsonpath={.spec.caBundle}")).To(Equal("Y2E="))
			Expect(c.helm("upgrade", "entrega", chart, database, everyOption)).To(ContainSubstring("REVISION: 3"))
			Expect(c.kubectl("get", "ingress,networkpolicy", "-n", "entrega-system", "entrega")).To(ContainSubstring("hooks.example.com"))
			Expect(c.helm("upgrade", "entrega", chart, database, "--reset-values")).To(ContainSubstring("REVISION: 4"))
			Expect(c.helm("uninstall", "entrega")).To(ContainSubstring("uninstalled"))
			c.expectOnlyDataLeft()
		}
	})
})
