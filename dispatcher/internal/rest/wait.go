package rest

import (
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/entrega-dev/entrega/dispatcher/internal/service"
)

// wait is how long a call may wait for an event.
type wait time.Duration

var waitForms = "must be a duration from 0s to " + service.MaxWait.String() + ", such as 20s"

// parse takes a bare number for seconds, as other APIs that wait do.
func (w *wait) parse(text string) bool {
	if text = strings.ToLower(strings.TrimSpace(text)); strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	*w = wait(d)
	return err == nil && d >= 0 && d <= service.MaxWait
}

// Schema implements huma.SchemaProvider.
func (wait) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Examples: []any{"20s"}}
}
