// Package transform reshapes an event into the body and headers that one endpoint wants. The same event
// always gives the same bytes.
package transform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/expr"
	"github.com/entrega-dev/entrega/internal/signature"
)

// JSON is the content type of a request that nothing has changed.
const JSON = "application/json"

// The limits of the CRD, which a preview does not pass through, and that of a header's value.
const (
	maxBodyChars, maxContentTypeChars = 4096, 200
	maxHeaders, maxHeaderChars        = 16, 1024
	maxHeaderValueBytes               = 4096
)

type encoding int

const (
	asJSON encoding = iota
	asForm
	asText
)

// Transform is a compiled spec.transform. It is safe for concurrent use.
type Transform struct {
	spec        *entregav1.Transform
	preset      func(*Event) []byte
	body        *expr.Value
	contentType string
	encoding    encoding
	headers     []header
	decodes     bool
}

type header struct {
	name  string
	value *expr.Value
}

// Event is what a transform reads. Its payload is JSON.
type Event struct {
	ID, Field, Tenant string
	CreatedAt         time.Time
	Payload           []byte
}

// Output is what is sent.
type Output struct {
	Body        []byte
	ContentType string
	Header      http.Header
	// Cost is the work done, in the units of an expression's cost limit. It is set beside an error too.
	Cost int
}

// BatchError is the error of a transform that would compile for an endpoint without batches.
type BatchError string

func (e BatchError) Error() string { return string(e) }

// Compile checks a transform, for an endpoint that sends batches or not. Its error begins with the key at fault.
// All of its expressions share one limit on the work of compiling.
func Compile(spec *entregav1.Transform, batched bool) (*Transform, error) {
	return CompileContext(context.Background(), spec, batched)
}

// CompileContext is Compile for a caller who may leave.
func CompileContext(ctx context.Context, spec *entregav1.Transform, batched bool) (*Transform, error) {
	compiler := expr.NewCompiler(ctx)
	t := &Transform{spec: spec, contentType: JSON, decodes: spec.Body != "" || len(spec.Headers) > 0}
	if err := t.compileBody(compiler, spec); err != nil {
		return nil, err
	}
	switch {
	case batched && len(spec.Headers) > 0:
		return nil, BatchError("transform.headers: cannot be set together with batch, since a request then has many events")
	case batched && t.encoding != asJSON:
		return nil, BatchError("transform.contentType: must be JSON together with batch")
	case len(spec.Headers) > maxHeaders:
		return nil, fmt.Errorf("transform.headers: must have at most %d", maxHeaders)
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Headers)) {
		if err := t.compileHeader(compiler, name, spec.Headers[name]); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *Transform) compileBody(compiler *expr.Compiler, spec *entregav1.Transform) (err error) {
	if spec.Preset != "" {
		switch t.preset = presets[spec.Preset]; {
		case t.preset == nil:
			return errors.New("transform.preset: must be joinotify, standard, cloudevents or slack")
		case spec.Body != "" || spec.ContentType != "":
			return errors.New("transform.preset: sets the body and the content type; give preset, or body and contentType")
		case spec.Preset == entregav1.TransformCloudEvents:
			t.contentType = "application/cloudevents+json"
		}
		return nil
	}
	if spec.ContentType != "" {
		t.contentType = strings.TrimSpace(spec.ContentType)
		media, _, err := mime.ParseMediaType(t.contentType)
		switch {
		case err != nil || !strings.Contains(media, "/") || len(t.contentType) > maxContentTypeChars || !httpguts.ValidHeaderFieldValue(t.contentType):
			return errors.New("transform.contentType: must be a media type, such as text/plain")
		case media == "application/x-www-form-urlencoded":
			t.encoding = asForm
		case media != JSON && !strings.HasSuffix(media, "+json"):
			t.encoding = asText
		}
	}
	if spec.Body != "" {
		t.body, err = compile(compiler, "transform.body", spec.Body, maxBodyChars)
	} else if t.encoding == asForm {
		err = errors.New("transform.body: is required for a form; payload makes one of the payload's keys")
	}
	return err
}

func (t *Transform) compileHeader(compiler *expr.Compiler, name, source string) error {
	canonical := http.CanonicalHeaderKey(name)
	switch {
	case !httpguts.ValidHeaderFieldName(name) || len(name) > 128:
		return errors.New("transform.headers: a name must be 1 to 128 letters, digits or characters of -!#$%&*+.^_|~")
	case signature.IsReserved(name):
		return fmt.Errorf("transform.headers.%s: is reserved", name)
	case slices.ContainsFunc(t.headers, func(h header) bool { return h.name == canonical }):
		return fmt.Errorf("transform.headers.%s: is given twice, in different case", canonical)
	}
	value, err := compile(compiler, "transform.headers."+name, source, maxHeaderChars)
	t.headers = append(t.headers, header{canonical, value})
	return err
}

func compile(compiler *expr.Compiler, key, source string, maxChars int) (*expr.Value, error) {
	if utf8.RuneCountInString(source) > maxChars {
		return nil, fmt.Errorf("%s: is longer than %d characters", key, maxChars)
	}
	value, err := compiler.Transform(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	return value, nil
}

// Spec returns what the transform was compiled from. It must not be modified.
func (t *Transform) Spec() *entregav1.Transform { return t.spec }

// Decodes reports whether Apply may decode the payload, which takes many times its size.
func (t *Transform) Decodes() bool { return t.decodes }

// Apply gives a body of at most maxBytes. Its error begins with the key at fault, and holds nothing from the payload.
func (t *Transform) Apply(e *Event, maxBytes int) (out Output, err error) {
	out = Output{Body: e.Payload, ContentType: t.contentType}
	variables := expr.NewEvent(e.Field, e.Tenant, e.Payload).ForTransform(e.ID, e.CreatedAt)
	if t.preset != nil {
		out.Body = t.preset(e)
	} else if t.body != nil {
		var result expr.Result
		if result, err = t.body.Evaluate(variables); err == nil {
			out.Body, err = t.encode(result, maxBytes)
		}
		// Encoding is work too.
		out.Cost = result.Cost + len(out.Body)/encodedBytesPerUnit
	}
	if errors.Is(err, expr.ErrTooLarge) || err == nil && len(out.Body) > maxBytes {
		out.Cost, err = out.Cost+maxBytes/encodedBytesPerUnit, fmt.Errorf("the result is over the limit of %d bytes", maxBytes)
	}
	if err != nil {
		return Output{Cost: out.Cost}, fmt.Errorf("transform.body: %w", err)
	}
	for _, h := range t.headers {
		if err := out.addHeader(h, variables); err != nil {
			return Output{Cost: out.Cost}, fmt.Errorf("transform.headers.%s: %w", h.name, err)
		}
	}
	return out, nil
}

const encodedBytesPerUnit = 100

func (t *Transform) encode(result expr.Result, maxBytes int) ([]byte, error) {
	switch text, isString := result.AsString(); {
	case t.encoding == asJSON:
		return result.JSON(maxBytes)
	case isString:
		return []byte(text), nil
	case t.encoding == asForm:
		return result.Form(maxBytes)
	default:
		return nil, fmt.Errorf("the result must be a string for this content type, not of type %s", result.TypeName())
	}
}

// addHeader leaves out a header whose value is null.
func (o *Output) addHeader(h header, variables *expr.Event) error {
	result, err := h.value.Evaluate(variables)
	o.Cost += result.Cost
	if err != nil || result.IsNull() {
		return err
	}
	value, err := result.Verbatim()
	switch value = strings.Trim(value, " \t"); {
	case err != nil:
		return err
	case len(value) > maxHeaderValueBytes:
		return fmt.Errorf("the value is longer than %d bytes", maxHeaderValueBytes)
	case !httpguts.ValidHeaderFieldValue(value):
		return errors.New("the value holds a line break or another control character")
	case o.Header == nil:
		o.Header = http.Header{}
	}
	// A part of the payload would keep its whole decoded copy in memory.
	o.Header[h.name] = []string{strings.Clone(value)}
	return nil
}
