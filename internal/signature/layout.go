// Package signature reads the layouts of signature headers, and the secrets that sign them. It does no I/O.
package signature

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"hash"
	"maps"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// The CRD has the same limits.
const (
	maxLayouts        = 4
	maxHeaders        = 8
	maxSeparatorChars = 8
)

// Spec is a layout as users write it. Empty and nil fields take the preset's value, or the default.
// The store keeps its JSON, so the keys are permanent.
type Spec struct {
	Preset    string            `json:"preset,omitempty"`
	Header    string            `json:"header,omitempty"`
	Algorithm string            `json:"algorithm,omitempty"`
	Key       string            `json:"key,omitempty"`
	Content   string            `json:"content,omitempty"`
	Encoding  string            `json:"encoding,omitempty"`
	Item      string            `json:"item,omitempty"`
	Value     string            `json:"value,omitempty"`
	Separator *string           `json:"separator,omitzero"`
	Headers   map[string]string `json:"headers,omitzero"`
}

var presets = map[string]Spec{
	"stripe":  {Header: "Stripe-Signature", Content: "{timestamp}.{body}", Item: "v1={signature}", Separator: new(","), Value: "t={timestamp},{items}"},
	"github":  {Header: "X-Hub-Signature-256", Item: "sha256={signature}"},
	"shopify": {Header: "X-Shopify-Hmac-Sha256", Encoding: "base64"},
	"slack": {
		Header: "X-Slack-Signature", Content: "v0:{timestamp}:{body}", Item: "v0={signature}",
		Headers: map[string]string{"X-Slack-Request-Timestamp": "{timestamp}"},
	},
	"svix": {
		Header: "svix-signature", Key: "base64", Content: "{id}.{timestamp}.{body}", Encoding: "base64", Item: "v1,{signature}", Separator: new(" "),
		Headers: map[string]string{"svix-id": "{id}", "svix-timestamp": "{timestamp}"},
	},
	"convoy": {Header: "X-Convoy-Signature", Content: "{timestamp},{body}", Item: "v1={signature}", Separator: new(","), Value: "t={timestamp},{items}"},
	// Outpost writes its version once, before all of the signatures.
	"outpost": {Header: "x-outpost-signature", Separator: new(","), Value: "v0={items}"},
}

// Filled returns the spec with its preset's values, and then the defaults, in place of those that it leaves out.
func (s Spec) Filled() Spec {
	preset := presets[s.Preset]
	s.Header, s.Algorithm = cmp.Or(s.Header, preset.Header), cmp.Or(s.Algorithm, "hmac-sha256")
	s.Key, s.Encoding = cmp.Or(s.Key, preset.Key, "raw"), cmp.Or(s.Encoding, preset.Encoding, "hex")
	s.Content, s.Item = cmp.Or(s.Content, preset.Content, Body.String()), cmp.Or(s.Item, preset.Item, Signature.String())
	s.Value, s.Separator = cmp.Or(s.Value, preset.Value, Items.String()), cmp.Or(s.Separator, preset.Separator, new(""))
	if s.Headers == nil {
		s.Headers = preset.Headers
	}
	return s
}

// Algorithm is the hash function of an HMAC.
type Algorithm uint8

// The algorithms.
const (
	SHA256 Algorithm = iota
	SHA1
	SHA512
	// Algorithms is how many there are.
	Algorithms
)

// New returns the algorithm's hash.
func (a Algorithm) New() hash.Hash {
	return [...]func() hash.Hash{SHA256: sha256.New, SHA1: sha1.New, SHA512: sha512.New}[a]()
}

// Name is a header's name as it was written, and as net/http spells it.
type Name struct {
	Written, Canonical string
}

// Header goes with a signature.
type Header struct {
	Name  Name
	Value []Part
}

// Layout is one signature header, ready to use.
type Layout struct {
	Name      Name
	Algorithm Algorithm
	// DecodesKey is "key: base64", and Base64 is "encoding: base64".
	DecodesKey, Base64   bool
	Content, Item, Value Template
	// Separator is empty if one secret signs at a time.
	Separator string
	Headers   []Header
}

// Set is all of an endpoint's layouts. It is never modified.
type Set struct {
	Layouts []Layout
	// Specs are what the layouts were compiled from.
	Specs []Spec
}

// Sets reports whether the layouts set the header with a canonical name.
func (s *Set) Sets(canonical string) bool {
	return s != nil && slices.ContainsFunc(s.Layouts, func(l Layout) bool {
		return l.Name.Canonical == canonical || slices.ContainsFunc(l.Headers, func(h Header) bool { return h.Name.Canonical == canonical })
	})
}

// DecodesKey reports whether a layout has "key: base64".
func (s *Set) DecodesKey() bool {
	return s != nil && slices.ContainsFunc(s.Layouts, func(l Layout) bool { return l.DecodesKey })
}

// Compile returns nil for no specs. Its error begins with the field, such as "signatures[0].item".
func Compile(specs []Spec) (*Set, error) {
	if len(specs) == 0 {
		return nil, nil
	}
	if len(specs) > maxLayouts {
		return nil, fmt.Errorf("signatures: must have at most %d items", maxLayouts)
	}
	set, c := &Set{Specs: specs}, compiler{claimed: map[string]claimedHeader{}}
	for i, spec := range specs {
		layout, err := c.compile(spec)
		if err != nil {
			return nil, fmt.Errorf("signatures[%d].%w", i, err)
		}
		set.Layouts = append(set.Layouts, layout)
	}
	return set, nil
}

// compiler has each header that is set so far, by canonical name.
type compiler struct {
	claimed map[string]claimedHeader
}

type claimedHeader struct {
	name     Name
	template string
}

func (c *compiler) compile(spec Spec) (l Layout, err error) {
	if _, known := presets[spec.Preset]; !known && spec.Preset != "" {
		return l, fmt.Errorf("preset: must be one of %s", strings.Join(slices.Sorted(maps.Keys(presets)), ", "))
	}
	if spec.Preset == "" && spec.Header == "" {
		return l, errors.New("header: is required without a preset")
	}
	spec = spec.Filled()
	// in keeps the first error.
	in := func(field string, fieldErr error) {
		if err == nil && fieldErr != nil {
			err = fmt.Errorf("%s: %w", field, fieldErr)
		}
	}
	choose := func(field, value string, choices ...string) int {
		i := slices.Index(choices, value)
		if i < 0 {
			in(field, fmt.Errorf("must be one of %s", strings.Join(choices, ", ")))
		}
		return i
	}
	parse := func(field, text string, own Placeholder) Template {
		t, err := parseTemplate(text, own)
		in(field, err)
		return t
	}
	name, nameErr := c.claim(spec.Header, Items.String())
	in("header", nameErr)
	l = Layout{
		Name:       name,
		Algorithm:  Algorithm(choose("algorithm", spec.Algorithm, "hmac-sha256", "hmac-sha1", "hmac-sha512")),
		DecodesKey: choose("key", spec.Key, "raw", "base64") == 1,
		Base64:     choose("encoding", spec.Encoding, "hex", "base64") == 1,
		Content:    parse("content", spec.Content, Body),
		Item:       parse("item", spec.Item, Signature),
		Value:      parse("value", spec.Value, Items),
		Separator:  *spec.Separator,
	}
	if utf8.RuneCountInString(l.Separator) > maxSeparatorChars {
		in("separator", fmt.Errorf("is longer than %d characters", maxSeparatorChars))
	} else if hasControl(l.Separator) {
		in("separator", errControl)
	}
	if len(spec.Headers) > maxHeaders {
		in("headers", fmt.Errorf("must have at most %d entries", maxHeaders))
	}
	for _, written := range slices.Sorted(maps.Keys(spec.Headers)) {
		name, nameErr := c.claim(written, spec.Headers[written])
		in("headers", nameErr)
		if err != nil {
			break
		}
		l.Headers = append(l.Headers, Header{Name: name, Value: parse("headers."+written, spec.Headers[written], None).Before})
	}
	return l, err
}

var (
	headerName     = regexp.MustCompile(`^[-!#$%&*+.^_|~0-9A-Za-z]{1,128}$`)
	reservedHeader = regexp.MustCompile(`(?i)^(content-(type|length|encoding)|host|connection|keep-alive|` +
		`proxy-(authorization|connection)|te|trailer|transfer-encoding|upgrade|expect|webhook-(id|timestamp|signature)|` +
		`x-joinotify-(delivery|timestamp|event|attempt|signature-256(-previous)?))$`)
)

// IsReserved reports whether a header is Entrega's own or the connection's. The CRD has the same rule.
func IsReserved(name string) bool { return reservedHeader.MatchString(name) }

// claim lets layouts share a header, such as a timestamp, only if they give it the same value.
func (c *compiler) claim(written, template string) (Name, error) {
	name := Name{Written: written, Canonical: textproto.CanonicalMIMEHeaderKey(written)}
	earlier, taken := c.claimed[name.Canonical]
	switch {
	case !headerName.MatchString(written):
		return name, errors.New("a header name must be 1 to 128 letters, digits or characters of -!#$%&*+.^_|~")
	case IsReserved(written):
		return name, fmt.Errorf("%q is a reserved header", written)
	case taken && (earlier.template != template || template == Items.String()):
		return name, fmt.Errorf("%q is set twice; give one of them another name", written)
	case taken:
		// Two spellings would be sent as two headers.
		return earlier.name, nil
	}
	c.claimed[name.Canonical] = claimedHeader{name, template}
	return name, nil
}
