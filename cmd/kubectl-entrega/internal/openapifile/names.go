package openapifile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/textfile"
)

// nameProperties are where payloads hold their event's name.
var nameProperties = []string{"type", "event_type", "eventType", "event"}

// nameBySchemas gives each webhook the name that its schema fixes. OpenAPI takes a webhook's key only for a label, and
// generators fill it with a function's name. A name that two webhooks would share is given to neither.
func nameBySchemas(webhooks []Webhook) {
	fixed, claims := make([]string, len(webhooks)), map[string]int{}
	for i, w := range webhooks {
		fixed[i] = fixedName(w.Name, w.Schema)
		claims[w.Name]++
		if fixed[i] != w.Name {
			claims[fixed[i]]++
		}
	}
	for i, name := range fixed {
		switch w := &webhooks[i]; {
		case name == "" || name == w.Name:
		case claims[name] > 1:
			w.Warning = fmt.Sprintf("Its schema calls it %q, but so does another webhook, so it is named by its key. Set spec.field to what you publish.", name)
		case textfile.Fold(name) == textfile.Fold(w.Name):
			w.Name = name
		default:
			w.Warning = fmt.Sprintf("It is named as its schema says, and not by its key %q. Set spec.field if you publish the key.", w.Name)
			w.Name = name
		}
	}
}

// fixedName returns the value that the schema fixes for one of nameProperties, if that is the key in another
// spelling or has a dot. Other values, such as "event", are seldom names.
func fixedName(key string, schema json.RawMessage) (name string) {
	var root map[string]any
	_ = json.Unmarshal(schema, &root) // There may be no schema.
	definitions, _ := root["$defs"].(map[string]any)
	for _, property := range nameProperties {
		switch value := (&constantFinder{definitions: definitions}).find(root, property); {
		case value != "" && textfile.Fold(value) == textfile.Fold(key):
			return value
		case strings.Contains(value, "."):
			name = cmp.Or(name, value)
		}
	}
	return name
}

// constantFinder looks through a standalone schema for a text that every payload must have.
type constantFinder struct {
	definitions map[string]any
	// visits bounds the search, since references may form a circle.
	visits int
}

// find returns the one text that a schema allows for a property, or with "" for the value itself. It is empty if there is none.
func (f *constantFinder) find(value any, property string) (text string) {
	schema, _ := value.(map[string]any)
	f.visits++
	if schema == nil || f.visits > 1000 {
		return ""
	}
	if property != "" {
		properties, _ := schema["properties"].(map[string]any)
		text = f.find(properties[property], "")
	} else if allowed, _ := schema["enum"].([]any); len(allowed) == 1 {
		text, _ = allowed[0].(string)
	} else {
		text, _ = schema["const"].(string)
	}
	if ref, refers := schema["$ref"].(string); refers && text == "" {
		text = f.find(f.definitions[strings.TrimPrefix(ref, "#/$defs/")], property)
	}
	all, _ := schema["allOf"].([]any)
	for _, sub := range all {
		text = cmp.Or(text, f.find(sub, property))
	}
	return cmp.Or(text, f.findInEach(schema["oneOf"], property), f.findInEach(schema["anyOf"], property))
}

// findInEach returns the text on which all the alternatives agree.
func (f *constantFinder) findInEach(list any, property string) (text string) {
	alternatives, _ := list.([]any)
	for i, alternative := range alternatives {
		found := f.find(alternative, property)
		if i > 0 && found != text {
			return ""
		}
		text = found
	}
	return text
}
