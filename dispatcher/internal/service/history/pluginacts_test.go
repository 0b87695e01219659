package history

import (
	"context"
	"errors"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/trail"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var errNoWrites = errors.New("the store takes no writes")

// unwritableTrail can add no line.
type unwritableTrail struct{ trail.Store }

func (unwritableTrail) Audit(context.Context, string, webhook.AuditLine) error { return errNoWrites }

func (unwritableTrail) AuditHourly(context.Context, string, webhook.AuditLine, []string) error {
	return errNoWrites
}

var _ = DescribeTable("An act of the plugin is refused", func(tenant string, act PluginAct, cause string) {
	Expect(PluginActs{Trail: svc.Trail}.Record(ctx, as(tenant), act)).To(MatchError(ContainSubstring(cause)))
	Expect(st.Trail.AuditLines(ctx, AuditQuery{Scope: webhook.Scope{Namespace: "shop"}, Limit: 1})).To(HaveField("Items", BeEmpty()))
},
	Entry("from a tenant", "acme", PluginAct{Action: webhook.SecretExported}, "cannot add to the audit trail"),
	Entry("with an action that the dispatcher sees itself", "", PluginAct{Action: webhook.TenantErased}, "action: must be one of"),
	Entry("without its key", "", PluginAct{Action: webhook.KeyCreated}, "name:"),
	Entry("without its endpoint", "", PluginAct{Action: webhook.SecretRotated, EndpointID: "crm"}, "endpointId:"),
	Entry("with a tenant that cannot exist", "", PluginAct{Action: webhook.SecretExported, Tenant: "a\x00"}, "tenant:"),
)

var _ = It("fails an export that it cannot record, and logs a read of a payload instead", func() {
	id := publish("acme").EventID
	svc.Trail = trail.Trail{Store: unwritableTrail{}}
	Expect(PluginActs{Trail: svc.Trail}.Record(ctx, as(""), PluginAct{Action: webhook.SecretExported})).To(MatchError(errNoWrites))

	var logged string
	logging := klog.NewContext(ctx, funcr.New(func(_, line string) { logged += line }, funcr.Options{}))
	Expect(svc.Event(logging, as(""), webhook.Scope{}, id)).To(HaveField("ID", id))
	Expect(logged).To(And(ContainSubstring("user:app"), ContainSubstring("payloads.read")))
})
