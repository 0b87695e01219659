package openapifile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxValues bounds a schema or an example, which references and aliases can multiply.
const maxValues = 20_000

var errTooLarge = fmt.Errorf("it has more than %d values", maxValues)

// object is a JSON object whose values are encoded already.
type object = map[string]json.RawMessage

// The keywords that hold schemas: one or a list, or one for each name. Under any other, "$ref" is only data.
var (
	schemaKeywords = []string{
		"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "additionalItems", "contains",
		"unevaluatedItems", "additionalProperties", "propertyNames", "unevaluatedProperties", "contentSchema",
	}
	namedSchemaKeywords = []string{"properties", "patternProperties", "dependentSchemas", "dependencies"}
	// droppedKeywords name places, which mean nothing once the references are resolved, or are written another way.
	droppedKeywords = []string{"$id", "$anchor", "$defs", "definitions", "discriminator", "nullable", "x-nullable"}
	annotations     = []string{"title", "description", "example", "examples", "default", "deprecated", "readOnly", "writeOnly"}
)

// converter makes JSON of one schema or example.
type converter struct {
	root *node
	// legacy is true before OpenAPI 3.1, whose schemas were not quite JSON Schema.
	legacy bool
	// inline puts a schema in the place of a reference to it, unless it contains itself.
	inline bool

	values int
	// open are the schemas that are being converted, outermost first.
	open []*node
	// defined are the schemas for $defs, and names their keys there.
	defined []definition
	names   map[*node]string
}

type definition struct{ schema, base *node }

func encode[T object | []json.RawMessage | string | bool | float64](value T) json.RawMessage {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		// Only a number that is not finite fails.
		return nil
	}
	return bytes.TrimSpace(data.Bytes())
}

// standaloneSchema returns a schema that refers to nothing outside itself.
func standaloneSchema(root, schema *node, legacy bool) (json.RawMessage, error) {
	data, err := (&converter{root: root, legacy: legacy, inline: true}).standalone(schema)
	if errors.Is(err, errTooLarge) {
		data, err = (&converter{root: root, legacy: legacy}).standalone(schema)
	}
	return data, err
}

func (c *converter) standalone(schema *node) (json.RawMessage, error) {
	c.names = map[*node]string{}
	data, err := c.schema(schema, nil)
	if err != nil {
		return nil, err
	}
	top, definitions := object{}, object{}
	if json.Unmarshal(data, &top) != nil || top == nil {
		top = object{"allOf": encode([]json.RawMessage{data})}
	}
	// Converting a definition may add others.
	for i := 0; i < len(c.defined); i++ { //nolint:intrange // The slice grows.
		d := c.defined[i]
		if definitions[c.names[d.schema]], err = c.schema(d.schema, d.base); err != nil {
			return nil, err
		}
	}
	if len(definitions) > 0 {
		top["$defs"] = encode(definitions)
	}
	return encode(top), nil
}

// schema converts a schema or a list of them. base is the nearest schema around it that has an $id, or nil.
func (c *converter) schema(n, base *node) (json.RawMessage, error) {
	if n.Kind != yaml.MappingNode {
		return c.convert(n, func(item *node) (json.RawMessage, error) { return c.schema(item, base) })
	}
	if c.values++; c.values > maxValues {
		return nil, errTooLarge
	}
	if member(n, "$id") != nil || base == nil && len(c.open) == 0 {
		base = n
	}
	c.open = append(c.open, n)
	defer func() { c.open = c.open[:len(c.open)-1] }()
	subschema := func(child *node) (json.RawMessage, error) { return c.schema(child, base) }
	result := object{}
	for key, value := range members(n) {
		var err error
		switch keyword := key.Value; {
		case keyword == "$ref" || slices.Contains(droppedKeywords, keyword) || isMisused(keyword, value):
		case keyword == "$schema" && !strings.Contains(value.Value, "json-schema.org"):
			// OpenAPI's own dialect is 2020-12 with a few annotations.
		case slices.Contains(schemaKeywords, keyword):
			result[keyword], err = subschema(value)
		case slices.Contains(namedSchemaKeywords, keyword):
			result[keyword], err = c.convert(value, subschema)
		default:
			result[keyword], err = c.value(value)
		}
		if err != nil {
			return nil, err
		}
	}
	if ref := member(n, "$ref"); ref != nil {
		target, err := c.reference(ref, base)
		if err != nil {
			return nil, err
		}
		result = c.combine(target, result)
	}
	modernize(result)
	if isTrue(member(n, "nullable")) || isTrue(member(n, "x-nullable")) {
		result = allowNull(result)
	}
	return encode(result), nil
}

var unsafeInName = regexp.MustCompile(`[^-.\w]`)

func (c *converter) reference(ref, base *node) (json.RawMessage, error) {
	roots := []*node{c.root, base}
	if member(base, "$id") != nil || ref.Value == "#" {
		slices.Reverse(roots)
	}
	target, err := lookUp(ref, roots...)
	if err != nil {
		return nil, err
	}
	if _, err := follow(c.root, target); err != nil && member(base, "$id") == nil && strings.HasPrefix(ref.Value, "#/components/") {
		return nil, err
	}
	if c.names[target] == "" {
		if (c.inline || len(c.open) == 1 && len(c.defined) == 0) && !slices.Contains(c.open, target) {
			return c.schema(target, base)
		}
		name := unsafeInName.ReplaceAllString(path.Base(ref.Value), "_")
		for slices.ContainsFunc(c.defined, func(d definition) bool { return c.names[d.schema] == name }) {
			name += "_"
		}
		c.names[target], c.defined = name, append(c.defined, definition{target, base})
	}
	return encode(object{"$ref": encode("#/$defs/" + c.names[target])}), nil
}

// combine applies the keywords beside a $ref to its target.
func (c *converter) combine(target json.RawMessage, beside object) object {
	var merged object
	mergeable := json.Unmarshal(target, &merged) == nil && merged != nil
	for keyword, value := range beside {
		switch {
		case mergeable && isAnnotation(keyword):
			merged[keyword] = value
		case !c.legacy:
			// Before 3.1, what is beside a $ref does not count.
			mergeable = false
		}
	}
	if mergeable {
		return merged
	}
	var all []json.RawMessage
	_ = json.Unmarshal(beside["allOf"], &all) // It is empty if there is none.
	beside["allOf"] = encode(append(all, target))
	return beside
}

// value converts data.
func (c *converter) value(n *node) (json.RawMessage, error) { return c.convert(n, c.value) }

// convert takes the function that converts n's children.
func (c *converter) convert(n *node, child func(*node) (json.RawMessage, error)) (_ json.RawMessage, err error) {
	if c.values++; c.values > maxValues {
		return nil, errTooLarge
	}
	switch n.Kind {
	case yaml.MappingNode:
		result := object{}
		for key, value := range members(n) {
			if result[key.Value], err = child(value); err != nil {
				return nil, err
			}
		}
		return encode(result), nil
	case yaml.SequenceNode:
		result := make([]json.RawMessage, len(n.Content))
		for i, item := range n.Content {
			if result[i], err = child(item); err != nil {
				return nil, err
			}
		}
		return encode(result), nil
	default:
		return scalar(n)
	}
}

// scalar keeps a number's digits, and a date as the text that it is in JSON.
func scalar(n *node) (json.RawMessage, error) {
	switch n.ShortTag() {
	case "!!null":
		return json.RawMessage("null"), nil
	case "!!bool":
		return encode(isTrue(n)), nil
	case "!!int", "!!float":
		if json.Valid([]byte(n.Value)) {
			return json.RawMessage(n.Value), nil
		}
		var number float64
		if n.Decode(&number) != nil || encode(number) == nil {
			return nil, faultf(n, "%s is not a number that JSON can hold", n.Value)
		}
		if len(n.Value) > 1 && n.Value[0] == '0' && strings.Trim(n.Value, "0123456789") == "" {
			// Parsers disagree on whether this is octal, and a postal code is neither.
			return encode(n.Value), nil
		}
		return encode(number), nil
	default:
		return encode(n.Value), nil
	}
}

// Files that say 3.1 often keep the habits of 3.0, so these rewrites apply to every version.

// isMisused is true of a keyword that says nothing in JSON Schema but would make the whole schema invalid.
func isMisused(keyword string, value *node) bool {
	switch {
	case keyword == "examples":
		return value.Kind != yaml.SequenceNode
	case value.ShortTag() == "!!null":
		return keyword != "const" && keyword != "default" && keyword != "example"
	default:
		// Only a parameter or a request body is required by a boolean.
		return keyword == "required" && value.ShortTag() == "!!bool"
	}
}

// modernize rewrites the exclusive bounds of OpenAPI 3.0.
func modernize(schema object) {
	for flag, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if value := string(schema[flag]); value == "true" && schema[bound] != nil {
			schema[flag] = schema[bound]
			delete(schema, bound)
		} else if value == "true" || value == "false" {
			delete(schema, flag)
		}
	}
}

// allowNull returns a schema that accepts null as well, which is what people mean by "nullable".
func allowNull(schema object) object {
	has := func(keyword string) bool { return schema[keyword] != nil }
	if !slices.ContainsFunc([]string{"$ref", "allOf", "anyOf", "oneOf", "not", "if", "const"}, has) {
		addToList(schema, "type", encode("null"))
		addToList(schema, "enum", json.RawMessage("null"))
		return schema
	}
	outer := object{}
	for keyword, value := range schema {
		if isAnnotation(keyword) || keyword == "$schema" {
			outer[keyword] = value
			delete(schema, keyword)
		}
	}
	outer["anyOf"] = encode([]json.RawMessage{encode(schema), encode(object{"type": encode("null")})})
	return outer
}

func isAnnotation(keyword string) bool {
	return slices.Contains(annotations, keyword) || strings.HasPrefix(keyword, "x-")
}

// addToList adds an item to a keyword's list, or to its one value, if the schema has the keyword.
func addToList(schema object, keyword string, item json.RawMessage) {
	if schema[keyword] == nil {
		return
	}
	var list []json.RawMessage
	if json.Unmarshal(schema[keyword], &list) != nil {
		list = []json.RawMessage{schema[keyword]}
	}
	if !slices.ContainsFunc(list, func(listed json.RawMessage) bool { return string(listed) == string(item) }) {
		schema[keyword] = encode(append(list, item))
	}
}
