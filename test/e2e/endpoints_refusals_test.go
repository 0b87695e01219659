package e2e_test

import (
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("names the field and the code of a refused setting, in words that need no Kubernetes", Label("endpoints"), onHarness, func() {
	type refusal struct {
		Field, Code, Message string
		Limit                int
	}
	e := shop.add(withURL(unusedURL, `"headers":{"Authorization":"x"}`))
	shop.add(withURL(unusedURL, `"externalId":"7"`))
	for body, want := range map[string]refusal{
		`{"rateLimit":{"perSecond":0}}`:                                      {"rateLimit.perSecond", "too_small", "must be at least 1", 1},
		`{"rateLimit":{"perSecond":2000000}}`:                                {"rateLimit.perSecond", "too_large", "must be at most 1000000", 1000000},
		`{"batch":{"maxBytes":5}}`:                                           {"batch.maxBytes", "too_small", "must be at least 1024", 1024},
		`{"name":"` + strings.Repeat("é", 201) + `"}`:                        {"name", "too_long", "is longer than 200 characters", 200},
		`{"retry":{"intervals":[` + strings.Repeat(`"1s",`, 100) + `"1s"]}}`: {"retry.intervals", "too_many", "must have at most 100 items", 100},
		`{"timeout":"1h"}`:                                                   {"timeout", "", "must be a duration from 10ms to 5m", 0},
		`{"timeout":"soon"}`:                                                 {"timeout", "", "must be a duration", 0},
		`{"events":["a*b"]}`:                                                 {"events[0]", "", "must be an exact event name", 0},
		`{"tls":{}}`:                                                         {"tls", "", "needs ca, or certificate and key", 0},
		`{"headers":{"Host":"x"}}`:                                           {"headers.Host", "reserved", "is reserved", 0},
		`{"externalId":"7"}`:                                                 {"externalId", "taken", "endpoint whe_", 0},
		`{"url":"http://127.0.0.1:2/"}`:                                      {"headers", "origin_changed", "the URL moves", 0},
		`{"batch":{},"transform":{"preset":"slack"}}`:                        {"batch", "not_batchable", "cannot be set together with the preset slack", 0},
		`{"batch":{},"transform":{"headers":{"X-Id":"id"}}}`:                 {"transform.headers", "not_batchable", "cannot be set together with batch", 0},
		`{"oauth2":{"tokenURL":"` + unusedURL + `","clientID":"a","clientSecret":"b"}}`: {"headers", "authorization_twice", "", 0},
	} {
		var got struct{ Error refusal }
		Expect(json.Unmarshal([]byte(shop.call("PATCH", e.path(), body).Body), &got)).To(Succeed())
		Expect(got.Error.Message).To(And(HavePrefix(want.Field+": "+want.Message), Not(MatchRegexp(`spec\.|in body|null`))))
		got.Error.Message = want.Message
		Expect(got.Error).To(Equal(want))
	}
})
