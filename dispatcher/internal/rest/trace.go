package rest

import (
	"net/http"
	"strings"
)

const maxTraceStateBytes = 512

// traceContext is a Publication's Trace: the traceparent, and after a space the tracestate, if any.
// One that is too long loses whole entries from its end.
func traceContext(header http.Header) string {
	parent := header.Get("Traceparent")
	if parent == "" || strings.Contains(parent, " ") {
		return ""
	}
	state := strings.Join(header["Tracestate"], ",")
	if len(state) > maxTraceStateBytes {
		state = state[:max(strings.LastIndexByte(state[:maxTraceStateBytes+1], ','), 0)]
	}
	if state == "" {
		return parent
	}
	return parent + " " + state
}
