package redact

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/entrega-dev/entrega/internal/endpoint"
)

// maxParts is how many parts of one header's value are hidden by themselves. It bounds the work on a response.
const maxParts = 8

var (
	// publicHeaders and publicValues are no secrets, and are common in responses that echo nothing.
	publicHeaders = []string{"Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "User-Agent"}
	publicValues  = []string{"true", "false", "null"}
)

var credentialName = regexp.MustCompile(`(?i)authorization|cookie|credential|passw|secret|session|token($|[^s])|(^|[-_])(auth|jwt)($|[-_])|` +
	`(^|^x|api|access|app|client|functions|license|private|subscription)[-_]?key`)

// NamesCredential reports whether a header with this name usually holds a credential.
func NamesCredential(name string) bool { return credentialName.MatchString(name) }

// Of returns the secrets among an endpoint's credentials. Any extra header may hold one.
func Of(c *endpoint.Credentials) Secrets {
	var s Secrets
	s.add(c.Secret, false)
	s.add(c.Previous, false)
	s.add(c.Login.Secret, false)
	if c.OAuth2 != nil {
		s.addLogin(url.QueryEscape(c.OAuth2.ClientID), url.QueryEscape(c.OAuth2.ClientSecret))
		s.add(c.OAuth2.ClientSecret, false)
	}
	for name, values := range c.Headers {
		for _, value := range values {
			s.addHeader(name, value)
		}
	}
	return s
}

// WithProxy adds the login in a proxy's URL, which may be nil.
func (s Secrets) WithProxy(proxy *url.URL) Secrets {
	if proxy != nil && proxy.User != nil {
		password, _ := proxy.User.Password()
		s.values = slices.Clone(s.values)
		s.addLogin(proxy.User.Username(), password)
	}
	return s
}

// WithRequest adds the Authorization header of one request, which OAuth2, a signature or a transform may have set.
// It also adds the headers with the given canonical names.
func (s Secrets) WithRequest(header http.Header, credentials ...string) Secrets {
	for name, values := range header {
		if strings.EqualFold(name, "Authorization") {
			name = "Authorization"
		} else if !slices.Contains(credentials, name) {
			continue
		}
		if len(values) > 0 {
			s.values = slices.Clone(s.values)
			s.addHeader(name, values[0])
		}
	}
	return s
}

func (s *Secrets) add(text string, sent bool) {
	value := secret{foldPlus(text), sent}
	if len(text) >= MinBytes && !slices.Contains(publicValues, text) && !slices.Contains(s.values, value) {
		s.values = append(s.values, value)
	}
}

// addLogin adds a login that goes to another server than the receiver.
func (s *Secrets) addLogin(name, password string) {
	s.add(password, false)
	s.add(base64.StdEncoding.EncodeToString([]byte(name+":"+password)), false)
}

// addHeader adds a value whole, and the parts that a receiver might quote alone.
func (s *Secrets) addHeader(name, value string) {
	if slices.Contains(publicHeaders, name) {
		return
	}
	s.add(value, true)
	s.add(asLatin1(value), true)
	minPartBytes := wordBytes
	if scheme, rest, found := strings.Cut(value, " "); found && !strings.Contains(scheme, "=") {
		value = strings.TrimSpace(rest)
		if name == "Authorization" {
			minPartBytes = MinBytes
		}
		if len(value) >= minPartBytes {
			s.add(value, true)
		}
		if login, err := base64.StdEncoding.DecodeString(value); err == nil && strings.EqualFold(scheme, "Basic") {
			// Many APIs take their key as the user's name.
			user, password, _ := strings.Cut(string(login), ":")
			s.add(user, true)
			s.add(password, true)
		}
	}
	limit := len(s.values) + maxParts
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ' ' || r == ',' || r == ';' }) {
		// Equals signs at the end are base64's padding.
		if i := strings.IndexByte(strings.TrimRight(part, "="), '='); i >= 0 {
			part = strings.Trim(part[i+1:], `"`)
		}
		if len(part) >= minPartBytes && len(s.values) < limit {
			s.add(part, true)
		}
	}
}

// asLatin1 returns a header's value as the many servers read it that take each byte for a character.
func asLatin1(value string) string {
	var text strings.Builder
	for i := range len(value) {
		text.WriteRune(rune(value[i]))
	}
	return text.String()
}
