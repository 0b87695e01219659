package rest

import (
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = DescribeTable("A body is refused with its field and the cause", func(into any, text, want string) {
	err := decodeBody(&call{}, []byte(text), into)
	Expect(err).To(MatchError(HavePrefix(want)))
	Expect(webhook.KindOf(err)).To(Equal(webhook.Invalid))
},
	EntryDescription("%[3]s"),
	Entry(nil, &none{}, `{"a":1}`, `a: unknown field; this route takes none`),
	Entry(nil, &newEndpoint{}, `{"URL":"x"}`, `URL: unknown field; this route takes name, url, events, `),
	Entry(nil, &newEndpoint{}, `{"payload":1}`, `payload: unknown field`),
	Entry(nil, &newEndpoint{}, `{"retry":{"interval":[]}}`, `retry.interval: unknown field; this route takes intervals`),
	Entry(nil, &newEndpoint{}, `{"signatures":[{},{"x":1}]}`, `signatures[1].x: unknown field`),
	Entry(nil, &newEndpoint{}, `{"url":"a","url":"b"}`, `url: is given twice`),
	Entry(nil, &newEndpoint{}, `{"headers":{"a/b":"1","a/b":"2"}}`, `headers.a/b: is given twice`),
	Entry(nil, &newEndpoint{}, `{"name":{"a":1,"a":2}}`, `name: must be a string`),
	Entry(nil, &newEndpoint{}, `{"headers":{"a":null}}`, `headers.a: must be a string`),
	Entry(nil, &newEndpoint{}, `{"metadata":[]}`, `metadata: must be a JSON object`),
	Entry(nil, &newEndpoint{}, `{"events":"a"}`, `events: must be an array`),
	Entry(nil, &newEndpoint{}, `{"events":[null]}`, `events[0]: must be a string`),
	Entry(nil, &newEndpoint{}, `{"events":["a",1]}`, `events[1]: must be a string`),
	Entry(nil, &newEndpoint{}, `{"signatures":[{},null]}`, `signatures[1]: must be a JSON object`),
	Entry(nil, &newEndpoint{}, `{"events":[`+strings.Repeat(`"a",`, maxArrayItems)+`"a"]}`, `events: has more than 200 items`),
	Entry(nil, &newEndpoint{}, `{"retry":{"intervals":["1s","2d"]}}`, `retry.intervals[1]: must be a duration in the units`),
	Entry(nil, &newEndpoint{}, `{"timeout":{"a":1}}`, `timeout: must be a duration`),
	Entry(nil, &newEndpoint{}, `{"maxConcurrency":1.5}`, `maxConcurrency: must be a whole number`),
	Entry(nil, &newEndpoint{}, `{"maxConcurrency":4294967296}`, `maxConcurrency: must be a whole number within`),
	Entry(nil, &newEndpoint{}, `{"paused":"true"}`, `paused: must be true or false`),
	Entry(nil, &newEndpoint{}, `{"tenant":""}`, `tenant: is empty`),
	Entry(nil, &previewRequest{}, `{"tenant":""}`, `tenant: is empty;`),
	Entry(nil, &previewRequest{}, `{"tenant":1}`, `tenant: must be a string`),
	Entry(nil, &previewRequest{}, `{"payload":1,"payload":2}`, `payload: is given twice`),
	Entry(nil, &recovery{}, `{"since":"yesterday"}`, `since: must be a date such as`),
	Entry(nil, &tenantChange{}, `{"name":7}`, `name: must be a string or null`),
	Entry(nil, &newToken{}, `{"scopes":[1]}`, `scopes: must be an array of strings`),
	Entry(nil, &newEvent{}, `{"idempotencyKey":"k"}`, `idempotencyKey: unknown field; this route takes field, payload, tenant, tags`),
	Entry(nil, &newBatch{}, `{"events":[{},{"field":"a","field":"b"}]}`, `events[1].field: is given twice`),
)

var _ = Describe("A body that is accepted", func() {
	It("keeps a preview's payload byte for byte, after a byte-order mark", func() {
		const payload = `{"a": 1.0, "a": "\ud800"}`
		var body previewRequest
		Expect(decodeBody(&call{}, []byte("\uFEFF"+`{"field":"\ud800","transform":null,"payload":`+payload+`}`), &body)).To(Succeed())
		Expect(body).To(Equal(previewRequest{Field: "\uFFFD", Payload: []byte(payload)}))
	})

	It("tells a null from an empty list, and from a key that is left out", func() {
		var body endpointChange
		Expect(decodeBody(&call{}, []byte(`{"url":null,"retry":{"intervals":[],"jitterPercent":null},"headers":null,"signatures":[]}`), &body)).To(Succeed())
		Expect(body.keys).To(Equal([]string{"retry", "headers", "signatures"}))
		Expect(json.Marshal(body)).To(MatchJSON(`{"retry":{"intervals":[]},"signatures":[]}`))

		var change tenantChange
		Expect(decodeBody(&call{}, []byte(`{"name":null}`), &change)).To(Succeed())
		Expect(change.Name.text).To(HaveValue(BeEmpty()))
	})
})
