package tenancy

import (
	"slices"
	"strings"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/check"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/mailaddress"
)

// cleanContacts returns bare addresses, each once.
func cleanContacts(typed []string) ([]string, error) {
	var contacts []string
	for i, text := range typed {
		parsed, err := mailaddress.Parse(text)
		if err != nil {
			return nil, check.Invalid("contacts[%d]: %.80q %v", i, text, err)
		}
		if _, domain, _ := strings.Cut(parsed.Address, "@"); !strings.Contains(domain, ".") {
			return nil, check.Invalid("contacts[%d]: %.80q lacks the end of its domain, such as .com", i, text)
		}
		if !slices.ContainsFunc(contacts, func(known string) bool { return strings.EqualFold(known, parsed.Address) }) {
			contacts = append(contacts, parsed.Address)
		}
	}
	if len(contacts) > webhook.MaxContacts {
		return nil, check.Invalid("contacts: has %d addresses, and the limit is %d", len(contacts), webhook.MaxContacts)
	}
	return contacts, nil
}

// cleanLanguage returns the tag that is stored. An empty one clears the language.
func cleanLanguage(typed webhook.Language) (webhook.Language, error) {
	language, known := webhook.ParseLanguage(string(typed))
	if !known && strings.TrimSpace(string(typed)) != "" {
		return "", check.Invalid("language: %.40q is not one of %s, %s and %s", typed, webhook.English, webhook.Portuguese, webhook.Spanish)
	}
	return language, nil
}

// cleanChange refuses a change with a fault, and otherwise returns it as it is stored.
func cleanChange(change TenantChange) (TenantChange, error) {
	if change.Name != nil {
		change.Name = new(strings.TrimSpace(*change.Name))
		if fault := check.TextFault(*change.Name, check.MaxNameChars); fault != "" {
			return change, check.Invalid("name: %s", fault)
		}
	}
	if change.Contacts != nil {
		contacts, err := cleanContacts(*change.Contacts)
		if err != nil {
			return change, err
		}
		change.Contacts = &contacts
	}
	if change.Language != nil {
		language, err := cleanLanguage(*change.Language)
		if err != nil {
			return change, err
		}
		change.Language = &language
	}
	return change, nil
}
