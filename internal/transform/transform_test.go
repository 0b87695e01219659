package transform_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/transform"
)

func TestTransform(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Transform")
}

type spec = entregav1.Transform

const (
	order    = `{ "id": 9007199254740993, "total": 1.50, "note": "a&b <i>" }`
	maxBytes = 1 << 20
	form     = "application/x-www-form-urlencoded"
)

func event(payload string) *transform.Event {
	return &transform.Event{ID: "evt_1", Field: "order.paid", Tenant: "acme", CreatedAt: time.Date(2026, 7, 27, 14, 0, 0, 5e6, time.UTC), Payload: []byte(payload)}
}

func apply(s spec, payload string) (transform.Output, error) {
	GinkgoHelper()
	t, err := transform.Compile(&s, false)
	Expect(err).NotTo(HaveOccurred())
	return t.Apply(event(payload), maxBytes)
}

var _ = Describe("A transform", func() {
	DescribeTable("makes a body", func(s spec, contentType, body string) {
		out, err := apply(s, order)
		Expect(err).NotTo(HaveOccurred())
		Expect(string(out.Body)).To(Equal(body))
		Expect(out.ContentType).To(Equal(contentType))
	},
		Entry("for Joinotify", spec{Preset: "joinotify"}, transform.JSON, `{"field":"order.paid","value":`+order+`}`),
		Entry("for Standard Webhooks", spec{Preset: "standard"}, transform.JSON, `{"type":"order.paid","timestamp":"2026-07-27T14:00:00.005Z","data":`+order+`}`),
		Entry("as a CloudEvent", spec{Preset: "cloudevents"}, "application/cloudevents+json", `{"specversion":"1.0","id":"evt_1","source":"entrega",`+
			`"type":"order.paid","time":"2026-07-27T14:00:00.005Z","tenant":"acme","datacontenttype":"application/json","data":`+order+`}`),
		Entry("for Slack", spec{Preset: "slack"}, transform.JSON, `{"text":"*order.paid*\n• id: 9007199254740993\n• total: 1.50\n• note: a&amp;b &lt;i&gt;"}`),
		Entry("with a 64-bit integer exact", spec{Body: `{"next": payload.id + 2, "by": [tenant, field, id]}`}, transform.JSON,
			`{"by":["acme","order.paid","evt_1"],"next":9007199254740995}`),
		Entry("as text", spec{Body: `"Order " + string(payload.id)`, ContentType: "text/plain"}, "text/plain", "Order 9007199254740993"),
		Entry("as a form", spec{Body: `{"note": payload.note, "id": payload.id}`, ContentType: form}, form, "id=9007199254740993&note=a%26b+%3Ci%3E"),
		Entry("that is the payload, beside headers", spec{Headers: map[string]string{"X-Order": "payload.id"}}, transform.JSON, order))

	It("sets headers, and leaves out one that is null", func() {
		Expect(apply(spec{Headers: map[string]string{"x-order": "payload.id", "X-None": "null"}}, order)).
			To(HaveField("Header", http.Header{"X-Order": {"9007199254740993"}}))
	})

	DescribeTable("is refused", func(s spec, batched bool, words string) {
		Expect(transform.Compile(&s, batched)).Error().To(MatchError(ContainSubstring(words)))
	},
		Entry("with the position of a mistake", spec{Body: `{"a": payload.}`}, false, "transform.body: "),
		Entry("for an unknown preset", spec{Preset: "teams"}, false, "transform.preset: must be"),
		Entry("for a preset and a body", spec{Preset: "slack", Body: "1"}, false, "give preset, or body"),
		Entry("for a type with a line break", spec{Body: `""`, ContentType: "text/plain\r\nX: y"}, false, "must be a media type"),
		Entry("for a signature's header", spec{Headers: map[string]string{"webhook-signature": `""`}}, false, "is reserved"),
		Entry("for a header twice", spec{Headers: map[string]string{"x-a": "1", "X-A": "2"}}, false, "twice"),
		Entry("for headers in a batch", spec{Headers: map[string]string{"X-A": "1"}}, true, "together with batch"),
		Entry("for text in a batch", spec{Body: `""`, ContentType: "text/plain"}, true, "must be JSON"))

	numbers := "[" + strings.Repeat("1,", 999) + "1]"
	DescribeTable("fails without quoting the payload", func(s spec, payload, words string) {
		out, err := apply(s, payload)
		Expect(err).To(MatchError(And(ContainSubstring(words), Not(ContainSubstring("private")))))
		Expect(out.Body).To(BeEmpty())
	},
		Entry("for a missing key", spec{Body: "payload.absent"}, `{"private":1}`, "transform.body: "),
		Entry("for a key that the payload names", spec{Body: "payload[payload.key]"}, `{"key":"private"}`, "transform.body: "),
		Entry("for a map as text", spec{Body: "payload", ContentType: "text/plain"}, `{"private":1}`, "must be a string"),
		Entry("for a line break in a header", spec{Headers: map[string]string{"X-A": "payload"}}, `"private\r\nX-B: 1"`, "line break"),
		Entry("for too much work", spec{Body: "payload.map(a, payload.map(b, payload.map(c, 1)))"}, numbers, "cost"),
		Entry("for a result that repeats a large value", spec{Body: "payload.n.map(a, payload.text)"},
			`{"n":[1,2,3],"text":"`+strings.Repeat("private", 60_000)+`"}`, "over the limit of 1048576 bytes"),
		Entry("for a form of nulls without end", spec{Body: "{1: payload, 2: payload, 3: payload}", ContentType: form}, "["+strings.Repeat("null,", 199_999)+"null]", "over the limit"),
		Entry("for a preset that takes a payload past the limit", spec{Preset: "standard"}, `"`+strings.Repeat("x", maxBytes-2)+`"`, "over the limit"))

	It("gives the same bytes every time, whatever order a map is walked in", func() {
		random := rand.New(rand.NewPCG(1, 2))
		for range 50 {
			object := map[string]int64{}
			for range 2 + random.IntN(30) {
				object[fmt.Sprintf("k%x", random.Uint32())] = int64(random.Uint64()) //nolint:gosec // any integer will do
			}
			sorted, err := json.Marshal(object)
			Expect(err).NotTo(HaveOccurred())
			Expect(apply(spec{Body: "payload"}, string(sorted))).To(HaveField("Body", sorted))
			walks := spec{Body: `[payload.map(k, k), {"b": 1, "a": 2, "c": 3}.map(k, k)]`}
			first, err := apply(walks, string(sorted))
			Expect(err).NotTo(HaveOccurred())
			Expect(apply(walks, string(sorted))).To(Equal(first))
		}
	})

	It("keeps a message for Slack short, and free of mentions", func() {
		payload := "{" + strings.Repeat(`"<!channel>":"`+strings.Repeat(`é\n`, 500)+`",`, 39) + `"last":1}`
		out, err := apply(spec{Preset: "slack"}, payload)
		Expect(err).NotTo(HaveOccurred())
		var message struct{ Text string }
		Expect(json.Unmarshal(out.Body, &message)).To(Succeed())
		Expect(message.Text).To(And(HaveSuffix("… and 25 more"), Not(ContainSubstring("<"))))
		Expect(utf8.RuneCountInString(message.Text)).To(BeNumerically("<", 4000))
	})
})

func FuzzApply(f *testing.F) {
	f.Add("payload", order)
	f.Add(`{"at": createdAt, "n": [1u, 1.5, b"x", null]}`, `["\ud800", 1e400, {"a":1,"a":2}]`)
	f.Fuzz(func(t *testing.T, body, payload string) {
		if !json.Valid([]byte(payload)) {
			return
		}
		for _, s := range []spec{{Body: body}, {Preset: "slack"}, {Preset: "cloudevents"}} {
			compiled, err := transform.Compile(&s, false)
			if err != nil {
				continue
			}
			if out, err := compiled.Apply(event(payload), 4096); err == nil && (!json.Valid(out.Body) || len(out.Body) > 4096) {
				t.Fatalf("%+v made %q", s, out.Body)
			}
		}
	})
}
