// Package mailaddress reads the addresses and the link of mail, as people type them.
package mailaddress

import (
	"errors"
	"net/mail"
	"net/url"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

// tokenPrefix begins every token that Entrega issues.
const tokenPrefix = "etk_"

// SMTP allows this many bytes in an address, and in the part before its @.
const maxAddressBytes, maxLocalPartBytes = 254, 64

var domainNames = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.VerifyDNSLength(true))

// Parse reads one email address as people type or paste it, with or without a name. The domain of the
// result is lower-case ASCII. An error continues a sentence that begins with the text.
func Parse(text string) (mail.Address, error) {
	text = strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == ',' || r == ';' })
	if scheme, rest, _ := strings.Cut(text, ":"); strings.EqualFold(scheme, "mailto") {
		text = rest
	}
	parsed, err := mail.ParseAddress(text)
	switch {
	case err != nil && strings.Count(text, "@") > 1 && strings.ContainsAny(text, ",; "):
		return mail.Address{}, errors.New("holds more than one address")
	case err != nil || strings.ContainsFunc(text, unicode.IsControl):
		return mail.Address{}, errors.New("is not an email address such as ops@example.com")
	}
	at := strings.LastIndexByte(parsed.Address, '@')
	local := parsed.Address[:at]
	domain, err := domainNames.ToASCII(parsed.Address[at+1:])
	address := mail.Address{Address: local + "@" + domain}
	switch {
	case err != nil:
		return mail.Address{}, errors.New("has no valid domain name after the @")
	case len(local) > maxLocalPartBytes || len(address.Address) > maxAddressBytes:
		return mail.Address{}, errors.New("is longer than an address can be: 64 characters before the @, and 254 in all")
	case strings.ContainsFunc(local, func(r rune) bool { return r > unicode.MaxASCII }) || address.String() != "<"+address.Address+">":
		return mail.Address{}, errors.New("has accents, spaces or quotes before the @, which not every mail server takes")
	}
	address.Name = parsed.Name
	return address, nil
}

// ParseLink returns a link as mail shows it.
func ParseLink(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", nil
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return "", errors.New("must be a URL such as https://app.example.com/webhooks")
	case u.User != nil || strings.Contains(text, tokenPrefix):
		return "", errors.New("must hold no password or token, since every tenant gets it")
	}
	return strings.ReplaceAll(u.String(), " ", "%20"), nil
}
