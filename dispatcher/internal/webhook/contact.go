package webhook

import "strings"

// MaxContacts is how many addresses a tenant may have mail sent to.
const MaxContacts = 5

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
