package compatibility_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// apiSchema is a schema of the OpenAPI document.
type apiSchema struct {
	Ref                 string `json:"$ref"`
	Properties          map[string]apiSchema
	Items               *apiSchema
	AllOf, AnyOf, OneOf []apiSchema
}

type apiBody struct {
	Content map[string]struct{ Schema apiSchema }
}

type apiOperation struct {
	Parameters  []struct{ Name, In string }
	RequestBody apiBody
	Responses   map[string]apiBody
}

type apiDocument struct {
	Paths, Webhooks map[string]map[string]apiOperation
	Components      struct{ Schemas map[string]apiSchema }
}

// keys returns the path of every key in a schema. open has the references that are being followed.
func (d *apiDocument) keys(s apiSchema, prefix string, open []string) (keys []string) {
	if s.Ref != "" && !slices.Contains(open, s.Ref) {
		keys = d.keys(d.Components.Schemas[path.Base(s.Ref)], prefix, append(open, s.Ref))
	}
	parts := slices.Concat(s.AllOf, s.AnyOf, s.OneOf)
	if s.Items != nil {
		parts = append(parts, *s.Items)
	}
	for _, part := range parts {
		keys = append(keys, d.keys(part, prefix, open)...)
	}
	for name, property := range s.Properties {
		keys = append(append(keys, prefix+name), d.keys(property, prefix+name+".", open)...)
	}
	return keys
}

func (d *apiDocument) bodyKeys(body apiBody, prefix string) (keys []string) {
	for _, content := range body.Content {
		keys = append(keys, d.keys(content.Schema, prefix, nil)...)
	}
	return keys
}

// restKeys lists the parameters and JSON keys of each route and of each operational event.
func restKeys(root string) (names []string) {
	document := readYAML[apiDocument](filepath.Join(root, "docs/openapi.json"))
	for _, routes := range []map[string]map[string]apiOperation{document.Paths, document.Webhooks} {
		for route, methods := range routes {
			for method, operation := range methods {
				prefix := strings.ToUpper(method) + " " + route + " "
				for _, parameter := range operation.Parameters {
					names = append(names, prefix+parameter.In+" "+parameter.Name)
				}
				names = append(names, document.bodyKeys(operation.RequestBody, prefix+"takes ")...)
				for status, response := range operation.Responses {
					if strings.HasPrefix(status, "2") {
						names = append(names, document.bodyKeys(response, prefix+"gives ")...)
					} else {
						names = append(names, document.bodyKeys(response, "any refusal ")...)
					}
				}
			}
		}
	}
	return names
}

// historyKeys lists the JSON keys of the history API's types.
func historyKeys(root string) (names []string) {
	eachSource(root, "api/history", func(name string, text []byte) {
		var owner string
		ast.Inspect(must(parser.ParseFile(token.NewFileSet(), name, text, 0)), func(node ast.Node) bool {
			if spec, ok := node.(*ast.TypeSpec); ok {
				owner = spec.Name.Name
			}
			if field, ok := node.(*ast.Field); ok && field.Tag != nil {
				tag := reflect.StructTag(must(strconv.Unquote(field.Tag.Value))).Get("json")
				if key, _, _ := strings.Cut(tag, ","); key != "" {
					names = append(names, owner+"."+key)
				}
			}
			return true
		})
	})
	return names
}
