package service

import (
	"strings"
	"unicode"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf) }

// pastedURL trims what cannot be seen around a URL. Inside one it may be meant, so it is refused by name.
func pastedURL(text string) (string, error) {
	url := strings.TrimFunc(text, isBlank)
	for i, r := range []rune(url) {
		if r != ' ' && isBlank(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			return "", webhook.Errorf(webhook.Invalid, "url: character %d is %U, which cannot be seen; remove it, or percent-encode it", i+1, r)
		}
	}
	return url, nil
}
