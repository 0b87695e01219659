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

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpointspec"
	"github.com/entrega-dev/entrega/internal/expr"
	"github.com/entrega-dev/entrega/internal/jsonvalue"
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
}

// Rules is what a type does to an event at its publish.
type Rules struct {
	// Schema is nil if validation is None or the type is broken.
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
	Problem  *endpointspec.Problem
	Warnings []string
	// HasSchema says that there is a schema and that it compiles.
	HasSchema, IsDraft7 bool
}

// New takes obj over. previous is an earlier version of the object, or nil.
func New(obj *entregav1.EventType, previous *Type) *Type {
	t := &Type{Object: obj, Field: cmp.Or(obj.Spec.Field, obj.Name)}
	if previous != nil && previous.Object.UID == obj.UID && reflect.DeepEqual(&previous.Object.Spec, &obj.Spec) {
		obj.Spec = previous.Object.Spec
		t.Rules, t.Report = previous.Rules, previous.Report
		return t
	}
	spec, field := obj.Spec, t.Field
	t.Rules = sync.OnceValue(func() *Rules {
		if len(spec.Tags) == 0 && !validates(&spec) {
			return &Rules{}
		}
		rules, _ := compile(&spec, field)
		return rules
	})
	t.Report = sync.OnceValue(func() *Report {
		_, report := compile(&spec, field)
		return report
	})
	return t
}

// Schema returns the text of the schema, or nil.
func (t *Type) Schema() []byte { return rawOf(t.Object.Spec.Schema) }

// Example returns the text of the example, or nil.
func (t *Type) Example() []byte { return rawOf(t.Object.Spec.Example) }

func rawOf(value *apiextensionsv1.JSON) []byte {
	if value == nil {
		return nil
	}
	return value.Raw
}

func validates(spec *entregav1.EventTypeSpec) bool {
	return spec.Validation == entregav1.ValidationWarn || spec.Validation == entregav1.ValidationEnforce
}

func compile(spec *entregav1.EventTypeSpec, field string) (*Rules, *Report) {
	rules, report := &Rules{Enforce: spec.Validation == entregav1.ValidationEnforce}, &Report{}
	fail := func(reason, name string, err error) {
		if report.Problem == nil {
			report.Problem = &endpointspec.Problem{Reason: reason, Message: fmt.Sprintf("Correct %s: %v.", name, err)}
		}
	}
	var schema *payloadschema.Schema
	if text := rawOf(spec.Schema); text != nil {
		var err error
		if schema, err = payloadschema.Compile(text); errors.Is(err, payloadschema.ErrRemoteRef) {
			fail(ReasonRemoteRef, "spec.schema", err)
		} else if err != nil {
			fail(ReasonInvalidSchema, "spec.schema", err)
		} else {
			report.HasSchema, report.IsDraft7, report.Warnings = true, schema.IsDraft7(), schema.Warnings
		}
	} else if validates(spec) {
		report.Warnings = []string{fmt.Sprintf("spec.validation is %s, but there is no spec.schema to validate against.", spec.Validation)}
	}
	if i := strings.IndexFunc(field, func(r rune) bool { return !unicode.IsPrint(r) }); i >= 0 {
		report.Warnings = append(report.Warnings, fmt.Sprintf(
			"spec.field holds the invisible character %U. Type the value again instead of pasting it.", []rune(field[i:])[0]))
	}
	example := rawOf(spec.Example)
	if err := checkExample(example, schema); err != nil {
		fail(ReasonInvalidExample, "spec.example", err)
		example = nil
	}
	event := expr.NewEvent(field, "", example)
	for i, source := range spec.Tags {
		name := fmt.Sprintf("spec.tags[%d]", i)
		tag, err := expr.CompileTag(source)
		if err != nil {
			fail(ReasonInvalidTag, name, err)
			continue
		}
		rules.Tags = append(rules.Tags, tag)
		if _, _, err := tag.Evaluate(event, 1); err != nil && example != nil {
			report.Warnings = append(report.Warnings, fmt.Sprintf("%s fails on the example: %v. An event on which it fails lacks that tag.", name, err))
		}
	}
	if report.Problem == nil && validates(spec) {
		rules.Schema = schema
	}
	return rules, report
}

func checkExample(example []byte, schema *payloadschema.Schema) error {
	if len(example) > maxExampleBytes {
		return fmt.Errorf("%d bytes is over the limit of %d KiB", len(example), maxExampleBytes>>10)
	}
	if example == nil || schema == nil {
		return nil
	}
	value, err := jsonvalue.Decode(example)
	if err != nil {
		return err
	}
	violations, err := schema.Check("example", value, len(example))
	if len(violations) > 0 {
		return fmt.Errorf("it does not fit the schema: %s", strings.Join(violations, "; "))
	}
	return err
}
