package payloadschema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/entrega-dev/entrega/internal/jsonvalue"
)

func parse(text []byte) (map[string]any, error) {
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%d bytes is over the limit of %d KiB", len(text), maxBytes>>10)
	}
	value, err := jsonvalue.Decode(text)
	doc, isObject := value.(map[string]any)
	if err != nil || !isObject {
		return nil, errors.New("must be a JSON object")
	}
	return doc, checkLimits(doc)
}

// DropNullKeywords removes from a decoded schema the keywords that are null but cannot be, as a YAML key without a value is.
func DropNullKeywords(doc any) {
	eachSubschema(doc, func(s map[string]any) {
		maps.DeleteFunc(s, isEmptyKeyword)
		for _, keyword := range namingKeywords {
			named, _ := s[keyword].(map[string]any)
			maps.DeleteFunc(named, func(_ string, sub any) bool { return sub == nil })
		}
	})
}

func isEmptyKeyword(keyword string, value any) bool {
	return value == nil && keyword != "const" && keyword != "default" && keyword != "example"
}

// namingKeywords hold a schema for each name.
var namingKeywords = []string{"properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"}

// dataKeywords hold no schema, whatever their values look like.
var dataKeywords = []string{"const", "enum", "default", "examples", "example", "dependentRequired"}

// eachSubschema visits a document's schemas in a fixed order, whether or not a payload can reach them.
func eachSubschema(value any, visit func(map[string]any)) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			eachSubschema(item, visit)
		}
	case map[string]any:
		visit(v)
		for _, keyword := range slices.Sorted(maps.Keys(v)) {
			switch {
			case slices.Contains(dataKeywords, keyword) || strings.HasPrefix(keyword, "x-"):
			case slices.Contains(namingKeywords, keyword):
				named, _ := v[keyword].(map[string]any)
				for _, name := range slices.Sorted(maps.Keys(named)) {
					eachSubschema(named[name], visit)
				}
			default:
				eachSubschema(v[keyword], visit)
			}
		}
	}
}

// outline is what a document's keywords show without being compiled.
type outline struct {
	refs, patterns []string
	// ids counts the schemas that have an address of their own.
	ids int
	// repeatedAnchor is a $dynamicAnchor that two schemas have. Without one, $dynamicRef is the same as $ref.
	repeatedAnchor string
	// usesNewKeywords says that draft 7 would ignore a part of the document.
	usesNewKeywords bool
	nullable        bool
}

func outlineOf(doc map[string]any) (o outline) {
	anchors := map[string]bool{}
	eachSubschema(doc, func(s map[string]any) {
		for keyword, value := range s {
			text, _ := value.(string)
			switch keyword {
			case "$id":
				o.ids++
			case "$dynamicAnchor":
				if anchors[text] {
					o.repeatedAnchor = cmp.Or(o.repeatedAnchor, text)
				}
				anchors[text] = true
			case "nullable":
				o.nullable = o.nullable || value == true
			case "$defs", "$dynamicRef", "prefixItems", "dependentRequired", "dependentSchemas", "unevaluatedItems", "unevaluatedProperties",
				"minContains", "maxContains":
				o.usesNewKeywords = true
			}
		}
		if source, ok := s["pattern"].(string); ok {
			o.patterns = append(o.patterns, source)
		}
		keyed, _ := s["patternProperties"].(map[string]any)
		o.patterns = append(o.patterns, slices.Sorted(maps.Keys(keyed))...)
		for _, keyword := range refKeywords {
			if ref, ok := s[keyword].(string); ok {
				o.refs = append(o.refs, ref)
			}
		}
	})
	return o
}

var refKeywords = []string{"$ref", "$dynamicRef"}

func (o *outline) check() error {
	if o.repeatedAnchor != "" {
		return fmt.Errorf("the $dynamicAnchor %.60q is declared twice, which is not supported; use $ref", o.repeatedAnchor)
	}
	// With an $id, an address may name a part of the document. The compiler then decides.
	if i := slices.IndexFunc(o.refs, func(ref string) bool { return ref != "" && ref[0] != '#' }); i >= 0 && o.ids == 0 {
		return remoteRef(o.refs[i])
	}
	return nil
}

func (o *outline) warnings() []string {
	if o.nullable {
		return []string{`The schema has "nullable", which JSON Schema ignores, so null does not fit. Add "null" to the type instead, as in [string, "null"].`}
	}
	return nil
}

// Embed returns a schema that compiles, changed so that it means the same inside another document. It will be at
// pointer there, such as "#/components/schemas/order". It gets id as its $id only if its draft or its references need one.
func Embed(text []byte, pointer, id string, isDraft7 bool) (map[string]any, error) {
	doc, err := parse(text)
	if err != nil {
		return nil, err
	}
	o := outlineOf(doc)
	if _, has := doc["$id"]; has {
		o.ids--
	}
	if isDraft7 && doc["$schema"] == nil {
		doc["$schema"] = draft7
	}
	// Many tools ignore $id, so plain pointers are rewritten instead. But $schema counts only beside an $id.
	if isDraft7 || o.ids > 0 || slices.ContainsFunc(o.refs, func(ref string) bool { return ref != "#" && !strings.HasPrefix(ref, "#/") }) {
		if doc["$id"] == nil {
			doc["$id"] = id
		}
		return doc, nil
	}
	delete(doc, "$id")
	eachSubschema(doc, func(s map[string]any) {
		for _, keyword := range refKeywords {
			if ref, ok := s[keyword].(string); ok {
				s[keyword] = pointer + ref[1:]
			}
		}
	})
	return doc, nil
}

// IsDraft7 reports whether the schema was read as draft 7.
func (s *Schema) IsDraft7() bool { return s.root.DraftVersion == 7 }
