package rest

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const etagHeader, ifMatchHeader = "ETag", "If-Match"

// setETag also forbids caching, since a reply's counters change while its tag does not.
func (c *call) setETag(e *endpoints.Endpoint) {
	c.forbidCaching()
	c.w.Header().Set(etagHeader, `"`+c.Endpoints.ETag(e.Entry)+`"`)
}

// precondition reads If-Match. It takes a weak tag too, because a proxy that compresses replies weakens their tags,
// and one without quotes, because a shell removes them.
func (c *call) precondition() (only endpoints.Precondition, err error) {
	for _, value := range c.header.Values(ifMatchHeader) {
		if value == "" {
			return nil, webhook.Errorf(webhook.Invalid, "%s: is empty; give the endpoint's ETag, or leave it out", ifMatchHeader)
		}
		if value == "*" {
			return nil, nil
		}
		for tag := range strings.SplitSeq(value, ",") {
			only = append(only, strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`))
		}
	}
	return only, nil
}

// describeETags adds the headers of a route that gives an ETag or takes If-Match.
func (r *route) describeETags(op *huma.Operation) {
	text := &huma.Schema{Type: huma.TypeString}
	if r.tagged {
		op.Responses[strconv.Itoa(r.status)].Headers = map[string]*huma.Param{etagHeader: {
			Schema: text, Description: "Changes with the settings, the credentials and the signing secret. A dry run has none.",
		}}
	}
	// A delete honours the header too. Its first parameter would change its method's signature in generated clients.
	if r.conditional && op.Method != http.MethodDelete {
		op.Parameters = append(op.Parameters, &huma.Param{
			Name: ifMatchHeader, In: "header", Schema: text, Description: "The endpoint's ETag as it was read. The answer is 412 if it has changed since.",
		})
	}
}
