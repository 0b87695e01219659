package webhook_test

import (
	"io"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

var start = time.Date(2026, 7, 27, 14, 0, 0, 0, time.UTC)

var _ = Describe("An id", func() {
	It("is its prefix and 26 Crockford characters, and is read in any case", func() {
		id := webhook.NewID(webhook.EventPrefix, start)
		Expect(id).To(MatchRegexp(`^evt_[0-9A-HJKMNP-TV-Z]{26}$`))
		Expect(webhook.NewID(webhook.EventPrefix, start)).NotTo(Equal(id))
		canonical, ok := webhook.ParseID(webhook.EventPrefix, strings.ToLower(id))
		Expect(ok).To(BeTrue())
		Expect(canonical).To(Equal(id))
	})

	DescribeTable("is refused", func(text string) {
		_, ok := webhook.ParseID(webhook.EventPrefix, text)
		Expect(ok).To(BeFalse())
	},
		Entry("of another kind", "whd_"+strings.Repeat("0", 26)),
		Entry("when short", "evt_"+strings.Repeat("0", 25)),
		Entry("with a NUL inside", "evt_0\x00"+strings.Repeat("0", 24)),
		Entry("with a letter that Crockford leaves out", "evt_0U"+strings.Repeat("0", 24)),
	)
})

var _ = DescribeTable("An attempt's success", func(status int, failure string, want bool) {
	Expect(webhook.Attempt{ResponseStatus: status, Error: failure}.Succeeded()).To(Equal(want))
},
	Entry("200", 200, "", true), Entry("299", 299, "", true), Entry("302", 302, "", false), Entry("500", 500, "", false),
	Entry("200 whose body never ends", 200, "timeout", false), Entry("no response", 0, "DNS", false),
)

var _ = DescribeTable("An excerpt", func(text, want string) {
	Expect(webhook.Excerpt(text)).To(Equal(want))
},
	Entry("has 2,000 characters, not bytes", strings.Repeat("€", 3000), strings.Repeat("€", 2000)),
	Entry("replaces NUL and each bad byte", "a\x00\xff\xfeb", "a\uFFFD\uFFFD\uFFFDb"),
)

var _ = DescribeTable("A pattern", func(pattern, field string, want bool) {
	Expect((&webhook.Endpoint{Events: []string{pattern}}).Subscribes(field)).To(Equal(want))
},
	Entry(nil, "order.paid", "order.paid", true), Entry(nil, "order", "order.paid", false),
	Entry(nil, "order.*", "order.item.added", true), Entry(nil, "order.*", "order", false), Entry(nil, "order.*", "orders.paid", false),
	Entry(nil, "*", "messages", true), Entry(nil, "*", webhook.FieldDisabled, false),
	Entry(nil, "entrega.endpoint.*", webhook.FieldDisabled, true),
)

var _ = DescribeTable("The gap before the next attempt", func(p endpoint.Policy, a webhook.Attempt, spread float64, want time.Duration) {
	p.Intervals = []time.Duration{time.Minute, time.Hour}
	a.StartedAt, a.Duration = start, 7*time.Second
	if want == 0 {
		Expect(a.NextRetry(&p, spread)).To(BeZero())
	} else {
		Expect(a.NextRetry(&p, spread)).To(Equal(start.Add(7*time.Second + want)))
	}
},
	Entry("runs from the end of the attempt", endpoint.Policy{}, webhook.Attempt{Number: 1}, 1.0, time.Minute),
	Entry("is none after a success", endpoint.Policy{}, webhook.Attempt{Number: 1, ResponseStatus: 204}, 0.0, time.Duration(0)),
	Entry("is none after the last", endpoint.Policy{}, webhook.Attempt{Number: 3}, 0.0, time.Duration(0)),
	Entry("is spread by jitter", endpoint.Policy{JitterPercent: 10}, webhook.Attempt{Number: 1}, -1.0, 54*time.Second),
	Entry("ignores Retry-After by default", endpoint.Policy{},
		webhook.Attempt{Number: 1, ResponseStatus: 429, RetryAfter: 5 * time.Minute}, 0.0, time.Minute),
	Entry("is lengthened by Retry-After", endpoint.Policy{HonorRetryAfter: true},
		webhook.Attempt{Number: 1, ResponseStatus: 429, RetryAfter: 5 * time.Minute}, 0.0, 5*time.Minute),
	Entry("is never shortened by it", endpoint.Policy{HonorRetryAfter: true},
		webhook.Attempt{Number: 1, ResponseStatus: 503, RetryAfter: time.Second}, 0.0, time.Minute),
	Entry("grows only to the longest interval", endpoint.Policy{HonorRetryAfter: true},
		webhook.Attempt{Number: 1, ResponseStatus: 503, RetryAfter: 48 * time.Hour}, 0.0, time.Hour),
	Entry("heeds it only on 429 and 503", endpoint.Policy{HonorRetryAfter: true},
		webhook.Attempt{Number: 1, ResponseStatus: 500, RetryAfter: 5 * time.Minute}, 0.0, time.Minute),
)

var _ = DescribeTable("A failure's cause", func(message string, want string) {
	Expect(webhook.Cause(message, 503)).To(Equal(want))
},
	Entry(nil, "", "HTTP 503"),
	Entry(nil, "timeout: no complete response within 20s", "slow handler"),
	Entry(nil, "timeout: no connection within 20s", "connection"),
	Entry(nil, "timeout: no DNS answer within 20s", "DNS"),
	Entry(nil, "timeout: no TLS handshake within 20s", "TLS"),
	Entry(nil, webhook.FilterFailure(io.EOF), "filter"),
	Entry(nil, webhook.MessageExpired, "expired"),
)
