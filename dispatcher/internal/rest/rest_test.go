package rest

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/publishing"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func TestREST(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "REST")
}

func beforeTheGateOpens(path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	NewHandler(&service.Gate{}, nil, logr.Discard()).ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w
}

var _ = It("answers 503, not 401, until it has listed the keys", func() {
	Expect(beforeTheGateOpens("/events")).To(And(HaveHTTPStatus(503), HaveHTTPHeaderWithValue("Retry-After", "1")))
})

var _ = Describe("The OpenAPI document", func() {
	It("needs no key, and defines every schema that it names", func() {
		text := beforeTheGateOpens("/openapi.json").Body.Bytes()
		var doc struct {
			Components struct{ Schemas map[string]json.RawMessage }
		}
		Expect(json.Unmarshal(text, &doc)).To(Succeed())
		references := regexp.MustCompile(`"#/components/schemas/(\w+)"`).FindAllSubmatch(text, -1)
		Expect(references).NotTo(BeEmpty())
		for _, reference := range references {
			Expect(doc.Components.Schemas).To(HaveKey(string(reference[1])))
		}
	})

	DescribeTable("judges JSON as the API does", func(schema func() *huma.Schema, text string, valid bool) {
		var value any
		Expect(json.Unmarshal([]byte(text), &value)).To(Succeed())
		var result huma.ValidateResult
		huma.Validate(document().Components.Schemas, schema(), huma.NewPathBuffer(nil, 0), huma.ModeReadFromServer, value, &result)
		accepted := len(result.Errors) == 0
		Expect(accepted).To(Equal(valid), "%v", result.Errors)
	},
		Entry("any payload", plainEvent, `{"field":"e","payload":[1,"a"]}`, true),
		Entry("no payload", plainEvent, `{"field":"e"}`, false),
		Entry("an unknown field", plainEvent, `{"field":"e","payload":1,"x":1}`, false),
		Entry("a CloudEvent with an extension", structured, `{"specversion":"1.0","type":"e","source":"/shop","id":"1","region":"eu"}`, true),
		Entry("a CloudEvent without an id", structured, `{"specversion":"1.0","type":"e","source":"/shop","data":1}`, false),
		Entry("an operational event", operational, encoded(publishing.Notice{Type: webhook.FieldDisabled, DisabledAt: time.Now()}), true),
		Entry("an operational event without its endpoint", operational, `{"type":"entrega.endpoint.disabled","failureCount":1}`, false),
		Entry("a delivery with its nulls", func() *huma.Schema {
			return document().Paths["/webhook-endpoints/deliveries/{id}/redeliver"].Post.Responses["201"].Content["application/json"].Schema
		}, encoded(one[Delivery]{deliveryOf(&webhook.Delivery{Status: webhook.Pending, CreatedAt: time.Now()})}), true),
	)
})

func plainEvent() *huma.Schema {
	return document().Paths["/events"].Post.RequestBody.Content["application/json"].Schema
}

func structured() *huma.Schema {
	return document().Paths["/events"].Post.RequestBody.Content["application/cloudevents+json"].Schema
}

func operational() *huma.Schema {
	return document().Webhooks[webhook.FieldDisabled].Post.RequestBody.Content["application/json"].Schema
}

func encoded[T any](value T) string {
	w := httptest.NewRecorder()
	reply(w, http.StatusOK, value)
	return w.Body.String()
}

var _ = DescribeTable("A time as people type it", func(text, want string) {
	var i instant
	if Expect(i.parse(text)).To(Equal(want != "")); want != "" {
		Expect(stamp(i.Time)).To(Equal(want))
	}
},
	Entry(nil, "2026-07-27", "2026-07-27T00:00:00.000Z"),
	Entry(nil, "2026-07-27t14:02:11.482z", "2026-07-27T14:02:11.482Z"),
	Entry(nil, "2026-07-27 14:02:11-03:00", "2026-07-27T17:02:11.000Z"),
	Entry(nil, "2026-07-27T14:02:11 02:00", "2026-07-27T12:02:11.000Z"),
	Entry(nil, "2026-07-27T14:02:11+0200", "2026-07-27T12:02:11.000Z"),
	Entry(nil, "2026-07-27T14:02Z", "2026-07-27T14:02:00.000Z"),
	Entry(nil, "0001-01-01", "1970-01-01T00:00:00.000Z"),
	Entry(nil, "2026-07-27 14:02", ""),
	Entry(nil, "2026-07-27T14:02:11", ""),
	Entry(nil, "07/08/2026", ""),
	Entry(nil, "1785160931", ""),
)

// FuzzRequest checks that whatever a caller sends is either read or refused with a kind, never a 500.
func FuzzRequest(f *testing.F) {
	f.Add("status=FAILED&since=2026-07-27&limit=5", `{"events":[{"field":"e","payload":1}]}`, "")
	f.Add("limit=%zz", `{"since":null,"until":7,"dryRun":"yes"}`, "")
	f.Add("a;b", `{"specversion":"1.0","id":"1","source":"s","type":"t","data_base64":"e30="}`, "application/cloudevents+json")
	f.Add("", `{"field":"e","payload":1}`, "application/cloudevents-batch+json")
	f.Fuzz(func(t *testing.T, query, body, contentType string) {
		for _, r := range routes {
			c := &call{ctx: t.Context(), header: http.Header{"Content-Type": {contentType}}}
			for _, err := range []error{decodeQuery(query, reflect.New(r.query).Elem()), decodeBody(c, []byte(body), reflect.New(r.body).Interface())} {
				if err != nil {
					NewWithT(t).Expect(webhook.KindOf(err)).To(BeElementOf(webhook.Malformed, webhook.Invalid), "%s: %v", r.pattern, err)
				}
			}
		}
	})
}

var _ = DescribeTable("The trace context of a publish", func(parent string, state []string, want string) {
	Expect(traceContext(http.Header{"Traceparent": {parent}, "Tracestate": state})).To(Equal(want))
},
	Entry("without a state", "00-a-b-01", nil, "00-a-b-01"),
	Entry("with a state in two headers", "00-a-b-01", []string{"a=1", "b=2 3"}, "00-a-b-01 a=1,b=2 3"),
	Entry("with a state that is too long", "00-a-b-01", []string{"a=1", "b=" + strings.Repeat("x", 507)}, "00-a-b-01 a=1"),
	Entry("without a parent", "", []string{"a=1"}, ""),
)

var _ = It("writes receipts as encoding/json would", func() {
	receipts := []receipt{
		{ID: "evt_1", Field: `a"\<é`, Tenant: new("漢"), CreatedAt: stamp(time.Now()), DeliveryIDs: []string{"whd_1", "whd_2"}, Tags: []string{"a"}},
		{ID: "evt_2", DeliveryIDs: []string{}, Tags: []string{}, Warnings: []string{"b"}},
	}
	Expect(json.Marshal(one[[]receipt]{receipts})).To(MatchJSON(encoded(one[[]receipt]{receipts})))
	Expect(json.Marshal(one[receipt]{receipts[0]})).To(MatchJSON(encoded(one[receipt]{receipts[0]})))
})

var _ = It("writes an event as encoding/json would, but for its payload's white space", func() {
	for _, key := range []**string{nil, new(orNull("")), new(orNull("k"))} {
		e := one[event]{event{ID: "evt_1", Field: `a"é`, Payload: []byte("{\n\t\"a\": 1.50 }"), Tags: []string{"t"}, IdempotencyKey: key}}
		Expect(json.Marshal(e)).To(MatchJSON(encoded(e)))
		Expect(encoded(e)).To(ContainSubstring(string(e.Data.Payload)))
	}
})

var _ = DescribeTable("A refused upload gets its answer", func(sent int) {
	server := httptest.NewServer(NewHandler(&service.Gate{}, nil, logr.Discard()))
	DeferCleanup(server.Close)
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(conn.Close)
	Expect(conn.SetDeadline(time.Now().Add(time.Minute))).To(Succeed())
	_, err = fmt.Fprintf(conn, "POST /events/batch HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", batchBody, strings.Repeat(" ", sent))
	Expect(err).NotTo(HaveOccurred())
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	Expect(err).NotTo(HaveOccurred())
	defer resp.Body.Close()
	Expect(resp).To(And(HaveHTTPStatus(503), HaveHTTPBody(ContainSubstring(`"unavailable"`))))
},
	Entry("if the client reads only once it has sent everything", batchBody),
	Entry("if the client stops sending", 1),
)

var _ = It("makes a CloudEvent's idempotency key of its source and id as they were sent", func() {
	c := &call{ctx: context.Background(), header: http.Header{
		"Ce-Specversion": {"1.0"}, "Ce-Type": {"a%20b"}, "Ce-Source": {"/a%2Fb"}, "Ce-Id": {"%41"}, "Ce-Dataschema": {"https://example.com/100%25"},
	}}
	var event newEvent
	Expect(event.readCloudEvent(c.ctx, c.header, []byte("1"))).To(Succeed())
	Expect(event.Field).To(Equal("a b"))
	Expect(c.header.Get(idempotencyHeader)).To(Equal(fmt.Sprintf("cloudevent:%x", sha256.Sum256([]byte(`"/a%2Fb""%41"`)))))
})

var _ = It("closes a refused upload at once if its owner's share of discards is full", func() {
	s, heavy := &server{discards: fair.NewPool("discards", maxDiscards, nil)}, fair.Owner{Namespace: "shop", Member: "importer"}
	for range maxDiscards {
		s.discards.Acquire(context.Background(), heavy, 1, 0)
	}
	Expect(s.discards.Acquire(context.Background(), fair.Owner{Namespace: "shop", Member: "checkout"}, 1, 0)).To(BeTrue())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		s.refuse(w, req, heavy, webhook.Errorf(webhook.RateLimited, "too many"))
	}))
	DeferCleanup(server.Close)
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(conn.Close)
	Expect(conn.SetDeadline(time.Now().Add(time.Minute))).To(Succeed())
	Expect(fmt.Fprintf(conn, "POST /events HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n", 2*smallBody)).Error().NotTo(HaveOccurred())
	Expect(io.ReadAll(conn)).To(And(HavePrefix("HTTP/1.1 429"), ContainSubstring("too many")))
})
