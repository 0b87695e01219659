package sender

import (
	"net/http"
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/redact"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// setNamespace gives a new shape what its namespace adds to every request.
func setNamespace(shape *webhook.Shape, prefix string, headers http.Header) {
	shape.HeaderPrefix, shape.DefaultHeaders, shape.ShownDefaultHeaders = prefix, headers, headers.Clone()
	for name := range headers {
		if redact.NamesCredential(name) {
			shape.ShownDefaultHeaders[name] = []string{webhook.Hidden}
		}
	}
}

// credentialNames lists the headers of a shape's transform and namespace that are named like credentials.
func credentialNames(shape *webhook.Shape) []string {
	names := slices.Clip(shape.TransformCredentials)
	for name, shown := range shape.ShownDefaultHeaders {
		if slices.Contains(shown, webhook.Hidden) {
			names = append(names, name)
		}
	}
	return names
}

// composerOf returns the composer for a shape's prefix and default headers.
func (s *Sender) composerOf(shape *webhook.Shape) composer {
	c := s.composer
	if shape.HeaderPrefix != s.shapes.headerPrefix {
		names, known := s.otherNames.Load(shape.HeaderPrefix)
		if !known {
			names, _ = s.otherNames.LoadOrStore(shape.HeaderPrefix, newHeaderNames(shape.HeaderPrefix))
		}
		c.names = names.(headerNames)
	}
	c.defaults = shape.DefaultHeaders
	return c
}
