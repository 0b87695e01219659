package webhook

import (
	"errors"
	"net/mail"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

// MaxContacts is how many addresses a tenant may have mail sent to.
const MaxContacts = 5

// SMTP allows this many bytes in an address, and in the part before its @.
const maxAddressBytes, maxLocalPartBytes = 254, 64

var domainNames = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.VerifyDNSLength(true))

// ParseAddress reads one email address as people type or paste it, with or without a name. The domain of the
// result is lower-case ASCII. An error continues a sentence that begins with the text.
func ParseAddress(text string) (mail.Address, error) {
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

// Language is one that the portal and mail are written in.
type Language string

// The languages, by their BCP 47 tags.
const (
	English    Language = "en"
	Portuguese Language = "pt-BR"
	Spanish    Language = "es"
)

// ParseLanguage matches a tag whatever its region or case, as the portal does.
func ParseLanguage(tag string) (Language, bool) {
	base, _, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(tag)), "_", "-"), "-")
	language, known := map[string]Language{"en": English, "pt": Portuguese, "es": Spanish}[base]
	return language, known
}
