package service

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
)

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf) }

// pastedURL trims what cannot be seen around a URL. Inside one it may be meant, so it is refused by name.
func pastedURL(key, text string) (string, error) {
	trimmed := strings.TrimFunc(text, isBlank)
	runes := []rune(trimmed)
	for i, r := range runes {
		// These shape an emoji or a word, as in Persian.
		if unicode.In(r, unicode.Join_Control, unicode.Variation_Selector) && i > 0 && runes[i-1] > unicode.MaxASCII {
			continue
		}
		if r != ' ' && isBlank(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			return "", invalid("%s: character %d is %U, which cannot be seen; remove it, or percent-encode it", key, i+1, r)
		}
	}
	return trimmed, nil
}

// userInfo is the CRD's rule for a URL with user:password@.
var userInfo = regexp.MustCompile(`^([^/]*//)([^/?#]*)@`)

// cutUserInfo returns a URL without its user:password@, and that, which is nil if there is none.
// The rest of the URL stays as it was typed.
func cutUserInfo(text string) (rest string, login *webhook.Login, err error) {
	match := userInfo.FindStringSubmatch(text)
	if match == nil {
		return text, nil, nil
	}
	rest = match[1] + text[len(match[0]):]
	if match[2] == "" {
		return rest, nil, nil
	}
	user, password, _ := strings.Cut(match[2], ":")
	user, userErr := url.PathUnescape(user)
	password, passwordErr := url.PathUnescape(password)
	switch {
	case userErr != nil || passwordErr != nil:
		return "", nil, invalid("url: a %% in the user or password must be written as %%25")
	case strings.Contains(user, ":"):
		return "", nil, invalid("url: the user must not contain a colon")
	}
	return rest, &webhook.Login{Name: user, Secret: password}, nil
}

func basicAuthorization(login *webhook.Login) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(login.Name+":"+login.Secret))
}

func brokerCredentials(kind brokerurl.Kind, login *webhook.Login) *BrokerCredentials {
	if kind.UsesAccessKey() {
		return &BrokerCredentials{AccessKeyID: login.Name, SecretAccessKey: login.Secret}
	}
	return &BrokerCredentials{Username: login.Name, Password: login.Secret}
}

// sameOrigin compares scheme, host and port. A URL that cannot be read has the origin of no other.
func sameOrigin(a, b string) bool {
	origin := func(text string) string {
		u, err := url.Parse(text)
		if err != nil {
			return text
		}
		port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
		return u.Scheme + " " + strings.ToLower(u.Hostname()) + " " + port
	}
	return origin(a) == origin(b)
}

// hostOf returns a URL's host and port, without the path, which may be secret.
func hostOf(text string) string {
	if u, err := url.Parse(text); err == nil {
		return u.Host
	}
	return ""
}

// checkDestination asks the egress guard about a URL's text.
func (r *Request) checkDestination(key, text, tenant string) error {
	if err := r.s.checkURL(text, tenant); err != nil {
		return invalid("%s: %s", key, r.shown(err.Error()))
	}
	return nil
}
