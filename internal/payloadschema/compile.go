// Package payloadschema checks payloads against a JSON Schema at a bounded cost.
//
// The library jsonschema reads and compiles a schema. Its validator cannot be stopped, and keeps every
// error: a small schema can make it run for hours, and one payload can make it allocate a gigabyte. So this
// package walks the compiled schema itself, and its tests hold it to the library's verdicts.
package payloadschema

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// base stands for the schema's own address.
	base   = "entrega:///schema.json"
	draft7 = "http://json-schema.org/draft-07/schema#"
)

// ErrRemoteRef is in the chain of Compile's error for a schema that points outside itself.
var ErrRemoteRef = errors.New("points outside the schema; copy its target into $defs")

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	root *jsonschema.Schema
	// floats has the nearest float of each minimum and maximum.
	floats map[*big.Rat]float64
	// Warnings are sentences about keywords that do not do what their author probably meant.
	Warnings []string
}

// Compile reads a schema as draft 2020-12, unless it names another draft or is valid only as draft 7.
// It opens no file and no connection. Its error is one line. A pattern that cannot be compiled is only a warning.
func Compile(text []byte) (*Schema, error) {
	doc, err := parse(text)
	if err != nil {
		return nil, err
	}
	outline := outlineOf(doc)
	if err := outline.check(); err != nil {
		return nil, err
	}
	engine := newPatterns(outline.patterns).engine()
	root, err := compileAs(jsonschema.Draft2020, doc, engine)
	if err != nil && doc["$schema"] == nil && !outline.usesNewKeywords {
		if older, olderErr := compileAs(jsonschema.Draft7, doc, engine); olderErr == nil {
			root, err = older, nil
		}
	}
	if err != nil {
		return nil, describe(err, doc)
	}
	s := &Schema{root: root, floats: map[*big.Rat]float64{}, Warnings: outline.warnings()}
	if err := s.prepare(); err != nil {
		return nil, err
	}
	return s, nil
}

func compileAs(draft *jsonschema.Draft, doc map[string]any, engine jsonschema.RegexpEngine) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(draft)
	// The default loader reads files.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(engine)
	if err := compiler.AddResource(base, doc); err != nil {
		return nil, err
	}
	return compiler.Compile(base)
}

func describe(err error, doc map[string]any) error {
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		if dialect, _ := doc["$schema"].(string); strings.TrimSuffix(dialect, "#") == load.URL {
			return fmt.Errorf("$schema must be %s or %s", jsonschema.Draft2020, draft7)
		}
		return remoteRef(strings.TrimPrefix(load.URL, "entrega:///"))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if tree, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			err = deepestCause(tree)
		}
	}
	// The place comes first and the cause last, with a quotation of any length between them.
	const keptAtEachEnd = 200
	text := []rune(strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), base, "")), " "))
	if len(text) > 2*keptAtEachEnd {
		text = slices.Replace(text, keptAtEachEnd, len(text)-keptAtEachEnd, '…')
	}
	return errors.New(string(text))
}

// remoteRef leaves out what may be a URL's secret parts.
func remoteRef(ref string) error {
	if scheme, rest, absolute := strings.Cut(ref, "://"); absolute {
		host := rest[:strings.IndexAny(rest+"/", "/?#")]
		ref = scheme + "://" + host[strings.LastIndexByte(host, '@')+1:] + "/…"
	}
	return fmt.Errorf("the $ref %.100q %w", ref, ErrRemoteRef)
}

func deepestCause(e *jsonschema.ValidationError) *jsonschema.ValidationError {
	if len(e.Causes) == 0 {
		return e
	}
	causes := make([]*jsonschema.ValidationError, len(e.Causes))
	for i, cause := range e.Causes {
		causes[i] = deepestCause(cause)
	}
	return slices.MinFunc(causes, func(a, b *jsonschema.ValidationError) int {
		return cmp.Or(len(b.InstanceLocation)-len(a.InstanceLocation), slices.Compare(a.InstanceLocation, b.InstanceLocation))
	})
}

// prepare visits every subschema that a payload can reach.
func (s *Schema) prepare() error {
	const entered, left = 1, 2
	states, queue := map[*jsonschema.Schema]int{}, []*jsonschema.Schema{s.root}
	skipped := skippedPatterns{}
	var visit func(*jsonschema.Schema) error
	visit = func(sub *jsonschema.Schema) error {
		switch {
		case sub == nil || states[sub] == left:
			return nil
		case states[sub] == entered:
			return fmt.Errorf("the $ref to %q leads back to itself without moving into the payload", strings.TrimPrefix(sub.Location, base))
		case !strings.HasPrefix(sub.Location, base):
			return remoteRef(sub.Location)
		case sub.RecursiveRef != nil:
			return errors.New("$recursiveRef is not supported; use $ref")
		}
		if sub.Ref != nil && sub.DraftVersion < 2019 {
			// These drafts ignore whatever is beside a $ref, but the library compiles some of it.
			*sub = jsonschema.Schema{Location: sub.Location, DraftVersion: sub.DraftVersion, Ref: sub.Ref}
		}
		states[sub] = entered
		skipped.collect(sub)
		for _, next := range inPlace(sub) {
			if err := visit(next); err != nil {
				return err
			}
		}
		states[sub], queue = left, append(queue, nested(sub)...)
		for _, bound := range []*big.Rat{sub.Minimum, sub.Maximum, sub.ExclusiveMinimum, sub.ExclusiveMaximum} {
			if bound != nil {
				s.floats[bound], _ = bound.Float64()
			}
		}
		if sub.Format != nil && sub.Format.Name == regexFormat.Name {
			sub.Format = regexFormat
		}
		return nil
	}
	for i := 0; i < len(queue); i++ { //nolint:intrange // A visit adds to the queue.
		if err := visit(queue[i]); err != nil {
			return err
		}
	}
	s.Warnings = append(s.Warnings, skipped.warnings()...)
	return nil
}

// inPlace returns the subschemas that apply to the same value as s. Some are nil.
func inPlace(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat([]*jsonschema.Schema{s.Ref, s.Not, s.If, s.Then, s.Else}, s.AllOf, s.AnyOf, s.OneOf)
	if s.DynamicRef != nil {
		all = append(all, s.DynamicRef.Ref)
	}
	for _, sub := range s.DependentSchemas {
		all = append(all, sub)
	}
	for _, dependency := range s.Dependencies {
		all = append(all, asSchema(dependency))
	}
	return all
}

// nested returns the subschemas that apply to the parts of a value. Some are nil.
func nested(s *jsonschema.Schema) []*jsonschema.Schema {
	prefix, rest := itemSchemas(s)
	all := append([]*jsonschema.Schema{
		rest, s.Contains, s.UnevaluatedItems, s.PropertyNames, asSchema(s.AdditionalProperties), s.UnevaluatedProperties,
	}, prefix...)
	for _, sub := range s.Properties {
		all = append(all, sub)
	}
	for _, sub := range s.PatternProperties {
		all = append(all, sub)
	}
	return all
}

var anything, nothing = &jsonschema.Schema{Location: base, Bool: new(true)}, &jsonschema.Schema{Location: base, Bool: new(false)}

// asSchema takes the keywords that the library keeps as a schema, a boolean or something else.
func asSchema(keyword any) *jsonschema.Schema {
	switch keyword {
	case true:
		return anything
	case false:
		return nothing
	}
	s, _ := keyword.(*jsonschema.Schema)
	return s
}

// itemSchemas returns the schemas of an array's first items and of the others, in either draft's keywords.
func itemSchemas(s *jsonschema.Schema) (prefix []*jsonschema.Schema, rest *jsonschema.Schema) {
	switch items := s.Items.(type) {
	case []*jsonschema.Schema:
		return items, asSchema(s.AdditionalItems)
	case *jsonschema.Schema:
		return nil, items
	}
	return s.PrefixItems, s.Items2020
}
