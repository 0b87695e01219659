package rest

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// refusalCauses says when a route answers with each kind of error. A kind without a cause is one that it never gives.
func (r *route) refusalCauses() map[webhook.Kind]string {
	causes := map[webhook.Kind]string{
		webhook.Malformed:    "The query or the body cannot be read.",
		webhook.Unauthorized: "The key or token is missing, unknown, revoked or expired.",
		webhook.Forbidden:    "The caller lacks the scope, is suspended, or may not do this as a tenant or from a browser.",
		webhook.Invalid:      "A parameter or a field breaks a rule. The message names it, and nothing has changed.",
		webhook.RateLimited:  "The caller is over a limit. Wait for Retry-After seconds.",
		webhook.Unavailable:  "The dispatcher is starting or busy, or cannot reach what it needs. Wait for Retry-After seconds.",
		webhook.Conflict:     r.conflict,
	}
	if strings.Contains(r.pattern, "{") {
		causes[webhook.NotFound] = "The path names nothing that the caller may see."
	}
	if r.body != reflect.TypeFor[none]() {
		causes[webhook.TooLarge] = "The body or a payload is over its limit, which the message names."
	}
	for field := range r.query.Fields() {
		if field.Tag.Get("query") == "cursor" {
			causes[webhook.Gone] = "The cursor can no longer be followed. Start again without one."
		}
	}
	return causes
}

func (r *route) describeRefusals(op *huma.Operation, schemas huma.Registry) {
	content := map[string]*huma.MediaType{"application/json": {Schema: schemas.Schema(reflect.TypeFor[errorReply](), true, "")}}
	op.Responses["default"] = &huma.Response{Description: "`internal`: the dispatcher's log has the cause.", Content: content}
	for kind, cause := range r.refusalCauses() {
		if cause == "" {
			continue
		}
		response := &huma.Response{Description: "`" + refusals[kind].name + "`: " + cause, Content: content}
		if kind == webhook.RateLimited || kind == webhook.Unavailable {
			response.Headers = map[string]*huma.Param{"Retry-After": {Schema: &huma.Schema{Type: huma.TypeInteger}}}
		}
		op.Responses[strconv.Itoa(refusals[kind].status)] = response
	}
}
