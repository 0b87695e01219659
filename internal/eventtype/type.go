// Package eventtype reads EventTypes the same way for the operator and the dispatcher: what each one means,
// which of them a field has, and a watch that keeps that current.
package eventtype

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"unicode"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/expr"
	"github.com/entrega-dev/entrega/internal/payloadschema"
)

// Reasons for which a type is not Ready.
const (
	ReasonInvalidSchema  = "InvalidSchema"
	ReasonRemoteRef      = "RemoteRef"
	ReasonInvalidExample = "InvalidExample"
	ReasonInvalidTag     = "InvalidTag"
	ReasonDuplicateField = "DuplicateField"
)

const maxExampleBytes = 256 << 10

// Type is one version of an EventType. It must not be modified.
type Type struct {
	Object *entregav1.EventType
	// Field is the name of its events.
	Field string
	// Rules and Report compile the spec when they are first called. A type that is only listed costs no
	// time, and one that is only reported on keeps no compiled schema.
	Rules  func() *Rules
	Report func() *Report

	schema, example document
}

// Rules is what a type does to an event at its publish.
type Rules struct {
	// Schema is nil if validation is None or the schema does not compile.
	Schema  *payloadschema.Schema
	Enforce bool
	// Tags are those that compile.
	Tags []*expr.Tag
}

// ReadsPayload reports whether there is anything to do.
func (r *Rules) ReadsPayload() bool { return r.Schema != nil || len(r.Tags) > 0 }

// Report is what is wrong with a spec, taken alone.
type Report struct {
	// Problem is nil unless the type is broken.
	Problem  *endpoint.Problem
	Warnings []string
	// HasSchema says that there is a schema and that it compiles.
	HasSchema, IsDraft7 bool
}

// Consequence is a sentence on what the report's Problem switches off.
func (r *Report) Consequence() string {
	if r.Problem != nil && (r.Problem.Reason == ReasonInvalidSchema || r.Problem.Reason == ReasonRemoteRef) {
		return "No payload is validated until then."
	}
	return "The rest of the type is in effect."
}

// New takes obj over. previous is an earlier version of the object, or nil.
func New(obj *entregav1.EventType, previous *Type) *Type {
	t := &Type{Object: obj, Field: cmp.Or(obj.Spec.Field, obj.Name)}
	if previous != nil && previous.Object.UID == obj.UID && reflect.DeepEqual(&previous.Object.Spec, &obj.Spec) {
		obj.Spec = previous.Object.Spec
		t.Rules, t.Report, t.schema, t.example = previous.Rules, previous.Report, previous.schema, previous.example
		return t
	}
	t.schema, t.example = documentOf("spec.schema", obj.Spec.Schema, obj.Spec.SchemaJSON), documentOf("spec.example", obj.Spec.Example, obj.Spec.ExampleJSON)
	// Later versions share these functions, so they must not hold this version's object.
	source := &definition{spec: obj.Spec, field: t.Field, schema: t.schema, example: t.example}
	t.Rules = sync.OnceValue(func() *Rules {
		if len(source.spec.Tags) == 0 && !validates(&source.spec) {
			return &Rules{}
		}
		rules, _ := source.compile()
		return rules
	})
	t.Report = sync.OnceValue(func() *Report {
		_, report := source.compile()
		return report
	})
	return t
}

// Schema returns the text of the schema, or nil.
func (t *Type) Schema() []byte { return t.schema.text }

// Example returns the text of the example, or nil.
func (t *Type) Example() []byte { return t.example.text }

func validates(spec *entregav1.EventTypeSpec) bool {
	return spec.Validation == entregav1.ValidationWarn || spec.Validation == entregav1.ValidationEnforce
}

// definition is what compiling a type reads.
type definition struct {
	spec            entregav1.EventTypeSpec
	field           string
	schema, example document
}

func (r *Report) fail(reason, name string, err error) {
	if r.Problem == nil {
		r.Problem = &endpoint.Problem{Reason: reason, Message: fmt.Sprintf("Correct %s: %v.", name, err)}
	}
}

func (r *Report) warnf(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// compile lets a fault in one part switch off only that part.
func (d *definition) compile() (*Rules, *Report) {
	rules, report := &Rules{Enforce: d.spec.Validation == entregav1.ValidationEnforce}, &Report{}
	schema := d.compileSchema(report)
	if validates(&d.spec) {
		rules.Schema = schema
	}
	if i := strings.IndexFunc(d.field, func(r rune) bool { return !unicode.IsPrint(r) }); i >= 0 {
		report.warnf("spec.field holds the invisible character %U. Type the value again instead of pasting it.", []rune(d.field[i:])[0])
	}
	for _, doc := range [...]document{d.schema, d.example} {
		if doc.overrides != "" {
			report.warnf("%s is ignored, because %s is set.", doc.overrides, doc.name)
		}
	}
	example := d.checkExample(schema, report)
	event := expr.NewEvent(d.field, "", example)
	for i, source := range d.spec.Tags {
		name := fmt.Sprintf("spec.tags[%d]", i)
		tag, err := expr.CompileTag(source)
		if err != nil {
			report.fail(ReasonInvalidTag, name, err)
			continue
		}
		rules.Tags = append(rules.Tags, tag)
		if _, _, err := tag.Evaluate(event, 1); err != nil && example != nil {
			report.warnf("%s fails on the example: %v. An event on which it fails lacks that tag.", name, err)
		}
	}
	return rules, report
}

// compileSchema returns nil unless there is a schema that compiles.
func (d *definition) compileSchema(report *Report) *payloadschema.Schema {
	if d.schema.fault != nil {
		report.fail(ReasonInvalidSchema, d.schema.name, d.schema.fault)
		return nil
	}
	if d.schema.text == nil {
		if validates(&d.spec) {
			report.warnf("spec.validation is %s, but there is no spec.schema to validate against.", d.spec.Validation)
		}
		return nil
	}
	schema, err := payloadschema.Compile(d.schema.text)
	switch {
	case errors.Is(err, payloadschema.ErrRemoteRef):
		report.fail(ReasonRemoteRef, d.schema.name, err)
	case err != nil:
		report.fail(ReasonInvalidSchema, d.schema.name, err)
	default:
		report.HasSchema, report.IsDraft7 = true, schema.IsDraft7()
		report.Warnings = append(report.Warnings, schema.Warnings...)
	}
	return schema
}

// checkExample returns the example, or nil if it cannot be used. schema may be nil.
func (d *definition) checkExample(schema *payloadschema.Schema, report *Report) []byte {
	example, fault := d.example.text, d.example.fault
	if len(example) > maxExampleBytes {
		fault = fmt.Errorf("%d bytes is over the limit of %d KiB", len(example), maxExampleBytes>>10)
	}
	if fault != nil {
		report.fail(ReasonInvalidExample, d.example.name, fault)
		return nil
	}
	if example == nil || schema == nil {
		return example
	}
	if violations := Violations(schema, "example", expr.NewEvent(d.field, "", example), len(example)); len(violations) > 0 {
		report.warnf("%s does not fit the schema: %s.", d.example.name, strings.Join(violations, "; "))
	}
	return example
}

// Violations returns the ways in which an event's payload, of size bytes, does not fit. Each begins with name.
func Violations(schema *payloadschema.Schema, name string, event *expr.Event, size int) []string {
	payload, isJSON := event.Payload()
	if !isJSON {
		return []string{name + ": is not JSON"}
	}
	violations, err := schema.Check(name, payload, size)
	if err != nil {
		return []string{name + ": " + err.Error()}
	}
	return violations
}
