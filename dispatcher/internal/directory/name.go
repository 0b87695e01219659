package directory

import "net/url"

// DisplayName is what people call the endpoint. Without spec.displayName it is the resource's name or, since REST
// generates a name that means nothing, the host of an endpoint that REST has made.
func (e *Entry) DisplayName() string {
	if e.spec.displayName != "" {
		return e.spec.displayName
	}
	if !e.MadeByREST {
		return e.Name
	}
	u, err := url.Parse(e.URL)
	if err != nil || u.Host == "" {
		return e.Name
	}
	return u.Host
}
