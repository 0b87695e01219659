package openapifile

import (
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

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
