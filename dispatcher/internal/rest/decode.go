package rest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// The most items that an array and an object in a body may have. No spec allows more.
const maxArrayItems, maxObjectItems = 200, 10_000

var (
	errWrongValue  = errors.New("the value does not fit its field")
	errLongArray   = fmt.Errorf("has more than %d items", maxArrayItems)
	errLargeObject = fmt.Errorf("has more than %d items", maxObjectItems)
)

// inspectedBody is a body that needs its members as they were sent, for example to tell null from a key left out.
type inspectedBody interface {
	inspect(members []rawjson.Member) error
}

// optionalBody is a body that may be left out.
type optionalBody interface{ optional() }

func isOptional(body reflect.Type) bool {
	return reflect.PointerTo(body).Implements(reflect.TypeFor[optionalBody]())
}

func isNull(text []byte) bool { return string(text) == "null" }

// decodeBody fills the struct that into points to from a JSON object, whatever the request's content type says.
// It refuses an unknown key, a key in another case and a repeated key, at every depth.
func decodeBody(c *call, text []byte, into any) error {
	body := reflect.TypeOf(into).Elem()
	if event, ok := into.(*newEvent); ok && isCloudEvent(c.header) {
		return event.readCloudEvent(c.ctx, c.header, text)
	}
	if (body.NumField() == 0 || isOptional(body)) && len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	members, err := rawjson.Members(text)
	if err != nil {
		return prefixed("the body ", err)
	}
	switch published := into.(type) {
	case *newEvent:
		e, err := decodeEvent("", members, eventKeys)
		*published = newEvent{Field: e.Field, Payload: e.Payload, Tenant: e.Tenant, Tags: e.Tags}
		return err
	case *newBatch:
		return published.decode(members)
	}
	// Lone surrogates count as invalid UTF-8, and become U+FFFD.
	err = jsonv2.Unmarshal(withoutPayload(members), into,
		jsonv2.RejectUnknownMembers(true), jsontext.AllowInvalidUTF8(true), jsonv2.WithUnmarshalers(checkItems(body)))
	if err != nil {
		err = describeFault(body, err)
	}
	if inspected, ok := into.(inspectedBody); ok {
		return cmp.Or(inspected.inspect(members), err)
	}
	return err
}

// withoutPayload writes members as an object, with null for a payload. That may be large and may repeat keys, so a
// body takes it from the members.
func withoutPayload(members []rawjson.Member) []byte {
	object := []byte("{")
	for i, member := range members {
		if i > 0 {
			object = append(object, ',')
		}
		if member.Name == "payload" {
			member.Value = []byte("null")
		}
		object, _ = jsontext.AppendQuote(object, member.Name) // rawjson has checked that it is UTF-8.
		object = append(append(object, ':'), member.Value...)
	}
	return append(object, '}')
}

// checkItems bounds arrays and maps, and refuses a null in one, which the library would take for an empty value.
func checkItems(body reflect.Type) *jsonv2.Unmarshalers {
	return jsonv2.UnmarshalFromFunc(func(d *jsontext.Decoder, _ any) error {
		switch container, tokens := d.StackIndex(d.StackDepth()); {
		case container == '[' && tokens == maxArrayItems:
			return errLongArray
		case container == '{' && tokens > 2*maxObjectItems:
			return errLargeObject
		case d.PeekKind() == 'n' && (container == '[' || locate(body, d.StackPointer().Parent()).wants.Kind() == reflect.Map):
			return errWrongValue
		}
		return errors.ErrUnsupported // The library goes on with the value itself.
	})
}

// place is a value within a body.
type place struct {
	// path is as an error names it, such as retry.intervals[2].
	path  string
	wants reflect.Type
	// isLeaf is true if wants is a single value, with no keys or items.
	isLeaf bool
}

// locate follows a pointer through a body's type. It stops at a leaf.
func locate(body reflect.Type, pointer jsontext.Pointer) place {
	at := place{wants: body}
	for token := range pointer.Tokens() {
		switch {
		case at.isLeaf:
			return at
		case at.wants.Kind() == reflect.Slice:
			at.path, at.wants = at.path+"["+token+"]", at.wants.Elem()
		case at.wants.Kind() == reflect.Map:
			at.path, at.wants = at.key(token), at.wants.Elem()
		default:
			at.path = at.key(token)
			for _, field := range reflect.VisibleFields(at.wants) {
				if nameOf(field, "json") == token {
					at.wants = field.Type
				}
			}
		}
		if at.wants.Kind() == reflect.Pointer {
			at.wants = at.wants.Elem()
		}
		at.isLeaf = formsByType[at.wants] != "" || !slices.Contains([]reflect.Kind{reflect.Slice, reflect.Map, reflect.Struct}, at.wants.Kind())
	}
	return at
}

// key returns the path of a member.
func (p place) key(name string) string {
	if p.path == "" {
		return shorten(name)
	}
	return p.path + "." + shorten(name)
}

// What a value must be, in an error's words.
var (
	formsByType = map[reflect.Type]string{
		reflect.TypeFor[metav1.Duration](): `a duration in the units ms, s, m or h, such as "20s" or "48h"`,
		reflect.TypeFor[instant]():         instantForms,
		reflect.TypeFor[clearableText]():   "a string or null",
		reflect.TypeFor[contactList]():     `an array of email addresses, such as ["ops@example.com"], or null`,
		reflect.TypeFor[metadataPairs]():   "an object whose values are strings, or null",
		reflect.TypeFor[scopeList]():       "an array of strings",
	}
	formsByKind = map[reflect.Kind]string{
		reflect.String: "a string", reflect.Bool: "true or false", reflect.Int32: "a whole number within its limits",
		reflect.Slice: "an array", reflect.Map: "a JSON object", reflect.Struct: "a JSON object",
	}
)

// describeFault rewords the library's error so that it names the field and the cause, and quotes no value.
func describeFault(body reflect.Type, err error) error {
	if refusal, ok := errors.AsType[*webhook.Error](err); ok {
		return refusal
	}
	var pointer jsontext.Pointer
	if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		pointer = syntactic.JSONPointer
	} else if semantic, ok := errors.AsType[*jsonv2.SemanticError](err); ok {
		pointer = semantic.JSONPointer
	}
	at, parent := locate(body, pointer), locate(body, pointer.Parent())
	switch {
	case errors.Is(err, jsonv2.ErrUnknownName):
		return unknown(at.path, "field", namesOf(parent.wants, "json"))
	case errors.Is(err, jsontext.ErrDuplicateName) && !parent.isLeaf:
		return givenTwice(at.path)
	case errors.Is(err, errLongArray), errors.Is(err, errLargeObject):
		return webhook.Errorf(webhook.Invalid, "%s: %v", parent.path, errors.Unwrap(err))
	default:
		return webhook.Errorf(webhook.Invalid, "%s: must be %s", at.path, cmp.Or(formsByType[at.wants], formsByKind[at.wants.Kind()]))
	}
}

func nameOf(field reflect.StructField, tag string) string {
	name, _, _ := strings.Cut(field.Tag.Get(tag), ",")
	return name
}

// namesOf returns the names that a tag gives to a struct's fields, in order, with those of embedded structs.
func namesOf(t reflect.Type, tag string) (names []string) {
	for _, field := range reflect.VisibleFields(t) {
		if name := nameOf(field, tag); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func givenTwice(name string) error {
	return webhook.Errorf(webhook.Invalid, "%s: is given twice", name)
}

func prefixed(prefix string, err error) error {
	return webhook.Errorf(webhook.KindOf(err), "%s%s", prefix, err)
}

func unknown(name, kind string, known []string) error {
	if len(known) == 0 {
		return webhook.Errorf(webhook.Invalid, "%s: unknown %s; this route takes none", name, kind)
	}
	return webhook.Errorf(webhook.Invalid, "%s: unknown %s; this route takes %s", name, kind, strings.Join(known, ", "))
}

// shorten keeps a caller's own text from filling an error.
func shorten(name string) string { return fmt.Sprintf("%.60s", name) }
