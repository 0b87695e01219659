package webhook_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = DescribeTable("A tenant sees a token URL in the audit trail", func(byTenant bool, action webhook.Action, want bool) {
	changes := webhook.Changes{}.With("oauth2.tokenURL", "https://10.0.0.5/a", "https://10.0.0.5/b").With("name", "a", "b")
	shown := webhook.AuditLine{Action: action, ByTenant: byTenant, Changes: changes}.ForTenant().Changes
	Expect(shown).To(HaveKey("name"))
	_, hasURL := shown["oauth2.tokenURL"]
	Expect(hasURL).To(Equal(want))
},
	Entry("that it set itself", true, webhook.EndpointUpdated, true),
	Entry("but not one that the provider set", false, webhook.EndpointUpdated, false),
	Entry("nor that of an endpoint which it deletes", true, webhook.EndpointDeleted, false),
)
