package signature

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxTemplateChars is the CRD's limit too.
const maxTemplateChars = 256

// Placeholder is a value that a template takes from the request.
type Placeholder uint8

// The placeholders. The last three belong to one template each.
const (
	// None is a part that is only text.
	None Placeholder = iota
	ID
	DeliveryID
	Field
	Timestamp
	TimestampRFC3339
	Body
	Signature
	Items
)

var placeholderNames = [...]string{
	ID: "{id}", DeliveryID: "{deliveryId}", Field: "{field}", Timestamp: "{timestamp}", TimestampRFC3339: "{timestampRFC3339}",
	Body: "{body}", Signature: "{signature}", Items: "{items}",
}

// String returns the placeholder as templates spell it.
func (p Placeholder) String() string { return placeholderNames[p] }

// Part is some text and the placeholder that follows it.
type Part struct {
	Text string
	Then Placeholder
}

// Template is a parsed text with placeholders. One that has a placeholder of its own, such as {body}, is cut there.
type Template struct {
	Before, After []Part
}

// parseTemplate requires own exactly once, unless it is None. Only what is signed may hold control characters.
func parseTemplate(text string, own Placeholder) (Template, error) {
	switch {
	case !utf8.ValidString(text):
		return Template{}, errors.New("is not UTF-8")
	case utf8.RuneCountInString(text) > maxTemplateChars:
		return Template{}, fmt.Errorf("is longer than %d characters", maxTemplateChars)
	case own != Body && hasControl(text):
		return Template{}, errControl
	}
	var t Template
	parts := &t.Before
	for text != "" {
		open := strings.IndexAny(text, "{}")
		if open < 0 {
			*parts = append(*parts, Part{Text: text})
			break
		}
		end := open + strings.IndexByte(text[open:], '}') + 1
		if end == open {
			end = len(text)
		}
		name := text[open:end]
		switch p := Placeholder(max(slices.Index(placeholderNames[:], name), 0)); {
		case p == None || p >= Body && p != own:
			return Template{}, fmt.Errorf("%q is not a placeholder here; use %s", name, listPlaceholders(own))
		case p != own:
			*parts = append(*parts, Part{Text: text[:open], Then: p})
		case parts == &t.After:
			return Template{}, fmt.Errorf("must hold %s only once", own)
		default:
			t.Before, parts = append(t.Before, Part{Text: text[:open]}), &t.After
		}
		text = text[end:]
	}
	if own != None && parts != &t.After {
		return Template{}, fmt.Errorf("must hold %s", own)
	}
	return t, nil
}

var errControl = errors.New("must not contain line breaks or other control characters")

func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f })
}

func listPlaceholders(own Placeholder) string {
	list := strings.Join(placeholderNames[ID:TimestampRFC3339], ", ") + " or " + TimestampRFC3339.String()
	if own == None {
		return list
	}
	return own.String() + ", " + list
}
