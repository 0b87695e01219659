package rest

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// nestedBody is a body that is shaped as a spec is. It decodes itself, as strictly at every depth.
type nestedBody interface {
	decode(members []rawjson.Member) error
}

// optionalBody is a body that may be left out.
type optionalBody interface{ optional() }

func isOptional(body reflect.Type) bool {
	return reflect.PointerTo(body).Implements(reflect.TypeFor[optionalBody]())
}

func isNull(text []byte) bool { return string(text) == "null" }

func jsonKey(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}

// decodeObject fills a struct, embedded ones included. A null leaves its field zero.
func decodeObject(path string, members []rawjson.Member, into reflect.Value) error {
	var names []string
	var fields [][]int
	for _, field := range reflect.VisibleFields(into.Type()) {
		if name := jsonKey(field); name != "" {
			names, fields = append(names, name), append(fields, field.Index)
		}
	}
	seen := make([]bool, len(names))
	for _, member := range members {
		i := slices.Index(names, member.Name)
		switch {
		case i < 0:
			return unknown(path+shorten(member.Name), "field", names)
		case seen[i]:
			return webhook.Errorf(webhook.Invalid, "%s%s: is given twice", path, member.Name)
		}
		if seen[i] = true; isNull(member.Value) {
			continue
		}
		if err := decodeNested(path+member.Name, member.Value, into.FieldByIndex(fields[i])); err != nil {
			return err
		}
	}
	return nil
}

var scalarExpectations = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Bool: "true or false", reflect.Int32: "a whole number within its limits",
	reflect.Struct: `a duration in the units ms, s, m or h, such as "20s" or "48h"`,
}

func decodeNested(name string, text []byte, into reflect.Value) error {
	switch kind := into.Kind(); {
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return decodeNested(name, text, into.Elem())
	case kind == reflect.Slice:
		return decodeArray(name, text, into)
	case kind == reflect.Map, kind == reflect.Struct && into.Type() != reflect.TypeFor[metav1.Duration]():
		members, err := rawjson.Members(text)
		if err != nil {
			return prefixed(name+": ", err)
		}
		if kind == reflect.Map {
			return decodeMap(name, members, into)
		}
		return decodeObject(name+".", members, into)
	case isNull(text) || json.Unmarshal(text, into.Addr().Interface()) != nil:
		return webhook.Errorf(webhook.Invalid, "%s: must be %s", name, scalarExpectations[kind])
	default:
		return nil
	}
}

func decodeArray(name string, text []byte, into reflect.Value) error {
	elements, err := rawjson.Elements(text)
	if err != nil {
		return prefixed(name+": ", err)
	}
	// It grows as it is read, so that a long array of what does not belong takes no memory.
	into.Set(reflect.MakeSlice(into.Type(), 0, 0))
	for i, element := range elements {
		if i == maxArrayItems {
			return webhook.Errorf(webhook.Invalid, "%s: has more than %d items", name, maxArrayItems)
		}
		value := reflect.New(into.Type().Elem()).Elem()
		if err := decodeNested(fmt.Sprintf("%s[%d]", name, i), element, value); err != nil {
			return err
		}
		into.Set(reflect.Append(into, value))
	}
	return nil
}

// maxArrayItems is the most that any array of a spec may have.
const maxArrayItems = 200

func decodeMap(name string, members []rawjson.Member, into reflect.Value) error {
	into.Set(reflect.MakeMap(into.Type()))
	for _, member := range members {
		path, key, value := name+"."+shorten(member.Name), reflect.ValueOf(member.Name), reflect.New(into.Type().Elem()).Elem()
		if into.MapIndex(key).IsValid() {
			return webhook.Errorf(webhook.Invalid, "%s: is given twice", path)
		}
		if err := decodeNested(path, member.Value, value); err != nil {
			return err
		}
		into.SetMapIndex(key, value)
	}
	return nil
}
