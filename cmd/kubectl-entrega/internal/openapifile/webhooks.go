// Package openapifile reads the webhooks of an OpenAPI description, in JSON or YAML.
package openapifile

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Webhook is one kind of event.
type Webhook struct {
	Name, Description string
	// Schema refers to nothing outside itself. It and Example are nil if the description has none.
	Schema, Example      json.RawMessage
	Deprecated, Internal bool
	Line                 int
	// Warning is empty, or a sentence about the choice of Name.
	Warning string
}

// Read returns the entries of "webhooks", or before OpenAPI 3.1 of "x-webhooks", in their order. It
// returns an error for each that it cannot read, which begins with the line where there is one.
func Read(text string) ([]Webhook, []error) {
	root, err := parse(text)
	if err != nil {
		return nil, []error{err}
	}
	version := textOf(cmp.Or(member(root, "openapi"), member(root, "swagger")))
	if version == "" {
		return nil, []error{errors.New(`this is not an OpenAPI description: it has no key "openapi"`)}
	}
	legacy := strings.HasPrefix(version, "3.0") || strings.HasPrefix(version, "2")
	var (
		webhooks []Webhook
		errs     []error
	)
	for key, item := range members(cmp.Or(member(root, "webhooks"), member(root, "x-webhooks"))) {
		w := Webhook{Name: strings.TrimSpace(key.Value), Line: key.Line}
		switch err := w.read(root, item, legacy); {
		case errors.Is(err, errTooLarge):
			errs = append(errs, faultf(key, "the schema or example of %q is too large: %s", w.Name, err))
		case err != nil:
			errs = append(errs, err)
		default:
			webhooks = append(webhooks, w)
		}
	}
	if len(webhooks)+len(errs) == 0 {
		return nil, []error{errors.New(`the description has nothing under "webhooks" or "x-webhooks"`)}
	}
	nameBySchemas(webhooks)
	return webhooks, errs
}

func (w *Webhook) read(root, item *node, legacy bool) error {
	item, err := follow(root, item)
	if err != nil {
		return err
	}
	operation := cmp.Or(member(item, "post"), member(item, "put"), member(item, "patch"))
	if operation == nil {
		return faultf(item, "the webhook %q has no post operation", w.Name)
	}
	body, err := follow(root, member(operation, "requestBody"))
	if err != nil {
		return err
	}
	w.Deprecated = isTrue(member(operation, "deprecated"))
	w.Internal = isTrue(member(operation, "x-internal")) || isTrue(member(item, "x-internal"))
	for _, n := range []*node{operation, item, body} {
		w.Description = cmp.Or(w.Description, textOf(member(n, "description")), textOf(member(n, "summary")))
	}
	media, err := follow(root, jsonMedia(member(body, "content")))
	if err != nil {
		return err
	}
	if schema := member(media, "schema"); schema != nil {
		if w.Schema, err = standaloneSchema(root, schema, legacy); err != nil {
			return err
		}
	}
	example, err := exampleOf(root, media)
	if example != nil {
		w.Example, err = (&converter{}).value(example)
	} else if err == nil {
		w.Example = schemaExample(w.Schema)
	}
	return err
}

// jsonMedia prefers plain JSON to a type that is built on it.
func jsonMedia(content *node) *node {
	if media := member(content, "application/json"); media != nil {
		return media
	}
	for kind, media := range members(content) {
		if strings.Contains(strings.ToLower(kind.Value), "json") || kind.Value == "*/*" {
			return media
		}
	}
	return nil
}

func exampleOf(root, media *node) (*node, error) {
	if example := member(media, "example"); example != nil {
		return example, nil
	}
	examples := member(media, "examples")
	if examples != nil && examples.Kind == yaml.SequenceNode && len(examples.Content) > 0 {
		return examples.Content[0], nil
	}
	for _, named := range members(examples) {
		named, err := follow(root, named)
		if value := cmp.Or(member(named, "value"), member(named, "dataValue")); err != nil || value != nil {
			return value, err
		}
	}
	return nil, nil
}

func schemaExample(schema json.RawMessage) json.RawMessage {
	var (
		keywords object
		examples []json.RawMessage
	)
	_ = json.Unmarshal(schema, &keywords) // There may be no schema.
	if json.Unmarshal(keywords["examples"], &examples) == nil && len(examples) > 0 {
		return examples[0]
	}
	return keywords["example"]
}
