package dispatcher

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clientrest "k8s.io/client-go/rest"
)

var _ = DescribeTable("Signing in stops the start", func(config Config, cause string) {
	Expect(config.newSignIn(&clientrest.Config{Host: "127.0.0.1:1"})).Error().To(MatchError(ContainSubstring(cause)))
},
	Entry("without a public URL", Config{OIDCIssuer: "https://login.example", OIDCClientID: "console"}, "--public-url"),
	Entry("without an issuer", Config{OIDCClientID: "console", PublicURL: "https://hooks.example"}, "--oidc-issuer"),
	Entry("without a client", Config{OIDCIssuer: "https://login.example", PublicURL: "https://hooks.example"}, "--oidc-client-id"),
)
