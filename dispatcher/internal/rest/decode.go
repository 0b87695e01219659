package rest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// decodeBody fills a struct from a JSON object, whatever the request's content type says.
func decodeBody(c *call, text []byte, into reflect.Value) error {
	if event, ok := into.Addr().Interface().(*newEvent); ok && isCloudEvent(c.header) {
		return event.readCloudEvent(c.ctx, c.header, text)
	}
	if (into.NumField() == 0 || isOptional(into.Type())) && len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	members, err := rawjson.Members(text)
	if err != nil {
		return prefixed("the body ", err)
	}
	if nested, ok := into.Addr().Interface().(nestedBody); ok {
		return nested.decode(members)
	}
	return decodeMembers("", members, into)
}

func prefixed(prefix string, err error) error {
	return webhook.Errorf(webhook.KindOf(err), "%s%s", prefix, err)
}

// decodeMembers is stricter than encoding/json, which would ignore a key's case and let the last of
// two equal keys win.
func decodeMembers(path string, members []rawjson.Member, into reflect.Value) error {
	names := fieldNames(into.Type(), "json")
	var seen uint64
	for _, member := range members {
		i := slices.Index(names, member.Name)
		switch {
		case i < 0:
			return unknown(path+shorten(member.Name), "field", names)
		case seen&(1<<i) != 0:
			return webhook.Errorf(webhook.Invalid, "%s%s: is given twice", path, member.Name)
		}
		seen |= 1 << i
		if err := decodeValue(path+member.Name, member.Value, into.Field(i)); err != nil {
			return err
		}
	}
	return nil
}

// decodeValue takes null for a field that is left out, except in a payload.
func decodeValue(name string, text []byte, into reflect.Value) error {
	switch target := into.Addr().Interface().(type) {
	case *json.RawMessage:
		*target = text
	case *string:
		// The text is valid JSON and UTF-8, so a string without an escape is its own value.
		if text[0] == '"' && bytes.IndexByte(text, '\\') < 0 {
			*target = string(text[1 : len(text)-1])
		} else if json.Unmarshal(text, target) != nil {
			return webhook.Errorf(webhook.Invalid, "%s: must be a string", name)
		}
	case **entregav1.Transform:
		if !isNull(text) {
			return decodeNested(name, text, into)
		}
	case *tenantID:
		return target.decode(name, text)
	case *tagList:
		return target.decode(name, text)
	case *[]newBatchEvent:
		return decodeBatch(name, text, target)
	case *instant:
		var value string
		if json.Unmarshal(text, &value) != nil || string(text) != "null" && !target.parse(value) {
			return webhook.Errorf(webhook.Invalid, "%s: %s", name, instantForms)
		}
	default:
		if json.Unmarshal(text, target) != nil {
			return webhook.Errorf(webhook.Invalid, "%s: must be %s", name, expectations[into.Type()])
		}
	}
	return nil
}

var expectations = map[reflect.Type]string{
	reflect.TypeFor[*string](): "a string", reflect.TypeFor[[]string](): "an array of strings",
	reflect.TypeFor[tenantName](): "a string or null",
	reflect.TypeFor[bool]():       "true or false", reflect.TypeFor[*bool](): "true or false",
}

func decodeBatch(name string, text []byte, events *[]newBatchEvent) error {
	elements, err := rawjson.Elements(text)
	if err != nil {
		return prefixed(name+": ", err)
	}
	*events = make([]newBatchEvent, len(elements))
	for i, element := range elements {
		path := fmt.Sprintf("%s[%d]", name, i)
		members, err := rawjson.Members(element)
		if err != nil {
			return prefixed(path+": ", err)
		}
		if err := decodeMembers(path+".", members, reflect.ValueOf(&(*events)[i]).Elem()); err != nil {
			return err
		}
		// A lane that holds this one payload must not keep the whole batch in memory.
		(*events)[i].Payload = bytes.Clone((*events)[i].Payload)
	}
	return nil
}

// tagged caches fieldNames. A type has names under one tag only.
var tagged sync.Map

// fieldNames returns the names that a tag gives to a struct's fields, in order.
func fieldNames(t reflect.Type, tag string) []string {
	if names, ok := tagged.Load(t); ok {
		return names.([]string)
	}
	var names []string
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get(tag), ",")
		names = append(names, name)
	}
	tagged.Store(t, names)
	return names
}

func unknown(name, kind string, known []string) error {
	if len(known) == 0 {
		return webhook.Errorf(webhook.Invalid, "%s: unknown %s; this route takes none", name, kind)
	}
	return webhook.Errorf(webhook.Invalid, "%s: unknown %s; this route takes %s", name, kind, strings.Join(known, ", "))
}

// shorten keeps a caller's own text from filling an error.
func shorten(name string) string { return fmt.Sprintf("%.60s", name) }
