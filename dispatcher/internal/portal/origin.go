package portal

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

var (
	defaultPorts = map[string]string{"http": ":80", "https": ":443"}
	// plainHost keeps out wildcards, and whatever would end a directive of the content security policy.
	plainHost = regexp.MustCompile(`^([a-z0-9_.-]+|\[[0-9a-f:]+])(:[0-9]+)?$`)
)

// parseWebURL returns a URL with its scheme and host as a browser writes them, and no slash at its end.
func parseWebURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || defaultPorts[u.Scheme] == "" || u.Host == "" {
		return nil, errors.New("must begin with https:// or http:// and a host")
	}
	u.Host, u.Path = strings.TrimSuffix(strings.ToLower(u.Host), defaultPorts[u.Scheme]), strings.TrimRight(u.Path, "/")
	switch {
	case u.User != nil || u.RawQuery != "" || u.ForceQuery || u.Fragment != "":
		return nil, errors.New("must have no user name, query or fragment")
	case !plainHost.MatchString(u.Host):
		return nil, errors.New("must name one host in ASCII, with no wildcard")
	}
	return u, nil
}

// ParseOrigin returns an origin as browsers send it in the header Origin.
func ParseOrigin(text string) (string, error) {
	u, err := parseWebURL(text)
	if err != nil {
		return "", fmt.Errorf("%w, as in https://app.example.com", err)
	}
	if u.Path != "" {
		return "", fmt.Errorf("an origin has no path; use %s://%s", u.Scheme, u.Host)
	}
	return u.String(), nil
}

// ParsePublicURL returns what Path can be appended to. It is empty if text is.
func ParsePublicURL(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	u, err := parseWebURL(text)
	if err != nil {
		return "", fmt.Errorf("%w, as in https://webhooks.example.com", err)
	}
	return u.String(), nil
}

// ParseSignInURL returns the address of a product's page, which may have a query and a fragment. It is empty if text is.
func ParseSignInURL(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", nil
	}
	site, _, _ := strings.Cut(text, "#")
	site, _, _ = strings.Cut(site, "?")
	if _, err := parseWebURL(site); err != nil {
		return "", fmt.Errorf("%w, as in https://app.example.com/webhooks", err)
	}
	return text, nil
}
