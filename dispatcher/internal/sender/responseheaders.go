package sender

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/redact"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	// maxRequestIDBytes bounds the headers that are kept of a success.
	maxRequestIDBytes = 256
	// maxHeaderValueBytes keeps one long header from crowding the others out.
	maxHeaderValueBytes = 512
	// maxHeadersRead bounds the work of hiding credentials in one response.
	maxHeadersRead = 64
)

// isRequestID takes a canonical name.
func isRequestID(name string) bool {
	return strings.HasSuffix(name, "Request-Id") || strings.HasSuffix(name, "Requestid") || strings.HasSuffix(name, "Req-Id") ||
		strings.HasSuffix(name, "Correlation-Id") || name == "Cf-Ray" || name == "X-Vercel-Id"
}

// headerRank is lower for the headers that explain a failure best, which are kept first.
func headerRank(name string) int {
	if isRequestID(name) || slices.Contains([]string{"Retry-After", "Www-Authenticate", "Location", "Allow", "Content-Type", "Server"}, name) {
		return 0
	}
	return 1
}

// keptHeaders returns the request ids of a 2xx response, and as many headers as fit of any other. It keeps no cookie.
func keptHeaders(resp *http.Response, secrets func() redact.Secrets) (kept webhook.ResponseHeaders) {
	accepted := resp.StatusCode/100 == 2
	var names []string
	for name := range resp.Header {
		if isRequestID(name) || !accepted && !strings.Contains(strings.ToLower(name), "cookie") {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(headerRank(a)-headerRank(b), strings.Compare(a, b)) })
	known, limit := secrets(), webhook.MaxResponseHeaderBytes
	if accepted {
		limit = maxRequestIDBytes
	}
	for _, name := range names[:min(len(names), maxHeadersRead)] {
		value := webhook.Hidden
		if isRequestID(name) || !redact.NamesCredential(name) {
			value = headerExcerpt(strings.Join(resp.Header[name], ", "), known)
		}
		if len(name) > limit {
			continue
		}
		if more := kept.With(webhook.Excerpt(known.Hide(strings.ToLower(name), false)), value); len(more) <= limit {
			kept = more
		}
	}
	return kept
}

// headerExcerpt returns valid text, which ends in an ellipsis if it has been cut.
func headerExcerpt(value string, secrets redact.Secrets) string {
	if len(value) <= maxHeaderValueBytes {
		return webhook.Excerpt(secrets.Hide(value, false))
	}
	return webhook.Excerpt(secrets.Hide(value[:maxHeaderValueBytes], true)) + "…"
}
