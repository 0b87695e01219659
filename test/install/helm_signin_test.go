package install_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The chart's sign-in", func() {
	const provider = "--set=oidc.issuer=https://login.example.com,oidc.clientID=console"

	It("is refused without a client, or without an address to come back to", func() {
		for _, values := range []string{provider, "--set=oidc.issuer=https://login.example.com,portal.publicURL=https://hooks.example.com"} {
			Expect(offline.helm("template", "entrega", chart, values)).Error().To(MatchError(ContainSubstring("signing in needs")))
		}
	})

	It("passes on every value, and grants the right to ask RBAC where nothing else does", func() {
		got := objects(offline.helm("template", "entrega", chart, everyOption, provider,
			"--set=oidc.secretName=sso,oidc.caConfigMapName=sso-ca,oidc.scopes={email,groups},oidc.requiredClaims.hd=example.com",
			"--set=oidc.usernameClaim=email,oidc.usernamePrefix=-,oidc.groupsClaim=groups,oidc.groupsPrefix=sso:"))
		pod := deployment(got[dispatcher]).Spec.Template.Spec
		Expect(pod.Containers[0].Args).To(ContainElements(
			"--public-url=https://hooks.example.com", "--oidc-issuer=https://login.example.com", "--oidc-client-id=console", "--oidc-scopes=email,groups",
			"--oidc-username-claim=email", "--oidc-username-prefix=-", "--oidc-groups-claim=groups", "--oidc-groups-prefix=sso:",
			"--oidc-required-claim=hd=example.com", "--oidc-ca-file=/etc/entrega/oidc/ca.crt"))
		Expect(pod.Containers[0].Env).To(ContainElement(And(
			HaveField("Name", "ENTREGA_OIDC_CLIENT_SECRET"), HaveField("ValueFrom.SecretKeyRef", And(HaveField("Name", "sso"), HaveField("Key", "clientSecret"))))))
		Expect(pod.Volumes).To(ContainElement(And(HaveField("Name", "oidc-ca"), HaveField("ConfigMap.Name", "sso-ca"))))
		Expect(pod.Containers[0].VolumeMounts).To(ContainElement(And(HaveField("Name", "oidc-ca"), HaveField("MountPath", "/etc/entrega/oidc"))))
		Expect(got).To(HaveKey("ClusterRoleBinding//entrega-token-reviews"))
	})
})
