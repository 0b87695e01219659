package ingest

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/rest"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/publishing"
)

type headers = map[string]string

func translate(m broker.Incoming, mapping *entregav1.Mapping) publishing.SourceMessage {
	obj := &entregav1.EventSource{Spec: entregav1.EventSourceSpec{URL: "nats://broker/events", Mapping: mapping}}
	if m.IsRow {
		obj.Spec.URL = "postgres://db/shop"
	}
	m.Size = len(m.Body)
	return must(newTranslator(obj, &Options{Decode: rest.DecodeMessage, MaxPayloadBytes: 1 << 10})).translate(ctx, &m)
}

func message(body string, h headers) broker.Incoming {
	return broker.Incoming{Body: []byte(body), Headers: h}
}

func outboxRow(h headers) broker.Incoming {
	h["field"] = "order.paid"
	return broker.Incoming{Body: []byte("{}"), Headers: h, IsRow: true}
}

func beRejected(cause string) OmegaMatcher {
	return HaveField("Event.Unreadable", And(Not(BeNil()), HaveField("Message", ContainSubstring(cause))))
}

func haveTenant(tenant string) OmegaMatcher {
	return And(HaveField("Event.Unreadable", BeNil()), HaveField("Event.Tenant", tenant))
}

var _ = Describe("A message's tenant", func() {
	const cloudEvent = `{"specversion":"1.0","id":"1","source":"shop","type":"a","data":1`
	mapped := func(tenant string) *entregav1.Mapping { return &entregav1.Mapping{Field: `"a"`, Tenant: tenant} }

	DescribeTable("may be null or absent, but not empty", func(m broker.Incoming, mapping *entregav1.Mapping, outcome OmegaMatcher) {
		Expect(translate(m, mapping)).To(outcome)
	},
		Entry("empty in a body", message(`{"field":"a","payload":1,"tenant":""}`, nil), nil, beRejected("tenant")),
		Entry("null in a body", message(`{"field":"a","payload":1,"tenant":null}`, nil), nil, haveTenant("")),
		Entry("absent from a body", message(`{"field":"a","payload":1}`, nil), nil, haveTenant("")),
		Entry("empty in a CloudEvent", message(cloudEvent+`,"tenant":""}`, nil), nil, beRejected("tenant")),
		Entry("null in a CloudEvent", message(cloudEvent+`,"tenant":null}`, nil), nil, haveTenant("")),
		Entry("empty in a CloudEvent's header", message("1", headers{"ce_specversion": "1.0", "ce_id": "1", "ce_source": "shop", "ce_type": "a", "ce_tenant": ""}),
			nil, beRejected("tenant")),
		Entry("empty from a mapping", message(`{"customer":""}`, nil), mapped("message.customer"), beRejected("mapping.tenant")),
		Entry("empty from a mapped header", message(`{}`, headers{"tenant": ""}), mapped("headers.tenant"), beRejected("mapping.tenant")),
		Entry("null from a mapping", message(`{"customer":null}`, nil), mapped("message.customer"), haveTenant("")),
		Entry("named by a mapping", message(`{"customer":"acme"}`, nil), mapped("message.customer"), haveTenant("acme")),
		Entry("empty in a column", outboxRow(headers{"tenant": ""}), nil, beRejected("use NULL")),
		Entry("null in a column", outboxRow(headers{}), nil, haveTenant("")),
		Entry("empty in a column that a mapping passes on", outboxRow(headers{"tenant": ""}), mapped("headers.tenant"), beRejected("use NULL")),
		Entry("null in a column that a mapping passes on", outboxRow(headers{}), mapped("headers.tenant"), haveTenant("")),
		Entry("named in a column that a mapping passes on", outboxRow(headers{"tenant": "acme"}), mapped("headers.tenant"), haveTenant("acme")),
		Entry("null in a column that a mapping reads", outboxRow(headers{}), mapped(`"shop" + headers.tenant`), haveTenant("shop")),
		Entry("empty in a column that a mapping makes null", outboxRow(headers{"tenant": ""}), mapped(`headers.tenant == "" ? null : dyn(headers.tenant)`), haveTenant("")),
	)
})

var _ = Describe("A message that its consumer could not read", func() {
	It("is rejected with that cause, whatever its body, under the key of its identity", func() {
		m := message(`{"field":"a","payload":1}`, nil)
		m.Identity = "7"
		readable := translate(m, nil)
		m.Unreadable = "it is damaged"
		Expect(translate(m, nil)).To(And(beRejected("it is damaged"), HaveField("Key", readable.Key), HaveField("Start", m.Body)))
	})
})
