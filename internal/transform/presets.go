package transform

import (
	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/expr"
)

// TimeLayout is how a body gives a time in UTC, as REST does.
const TimeLayout = "2006-01-02T15:04:05.000Z"

var presets = map[entregav1.TransformPreset]func(*Event) []byte{
	entregav1.TransformJoinotify: func(e *Event) []byte { return wrap(e.Payload, "value", "field", e.Field) },
	entregav1.TransformStandard: func(e *Event) []byte {
		return wrap(e.Payload, "data", "type", e.Field, "timestamp", e.CreatedAt.UTC().Format(TimeLayout))
	},
	entregav1.TransformCloudEvents: func(e *Event) []byte {
		return wrap(e.Payload, "data", "specversion", "1.0", "id", e.ID, "source", "entrega", "type", e.Field,
			"time", e.CreatedAt.UTC().Format(TimeLayout), "tenant", e.Tenant, "datacontenttype", JSON)
	},
	entregav1.TransformSlack: slackMessage,
}

// wrap makes an object of those pairs of name and text whose text is not empty, and of the payload under key.
func wrap(payload []byte, key string, pairs ...string) []byte {
	out := append(make([]byte, 0, len(payload)+48*len(pairs)), '{')
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			out = append(expr.AppendQuoted(append(expr.AppendQuoted(out, pairs[i]), ':'), pairs[i+1]), ',')
		}
	}
	return append(append(append(expr.AppendQuoted(out, key), ':'), payload...), '}')
}
