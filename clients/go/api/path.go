// Package api has the types and routes of the REST API, generated from its OpenAPI document. Use it through entrega.Client.
package api

import (
	"errors"
	"net/url"
	"strings"
)

// resolve is what the generated code calls in place of server.Parse. That would turn /tenants/./data, which erases one
// tenant's events, into /tenants/data, which offboards another.
func resolve(server *url.URL, path string) (*url.URL, error) {
	for segment := range strings.SplitSeq(strings.TrimPrefix(path, "./"), "/") {
		if segment == "" || segment == "." || segment == ".." {
			return nil, errors.New(`entrega: an id in a path cannot be empty, "." or ".."`)
		}
	}
	return server.Parse(path)
}
