package endpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"time"

	goyaml "go.yaml.in/yaml/v2"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint/setting"
)

// Defaults are an installation's or a namespace's values for the fields that a spec leaves out. Only those with a Default
// in setting.Table are ever set, and a namespace's transform. The zero value leaves the built-in defaults in force.
type Defaults entregav1.WebhookEndpointSpec

// LoadDefaults reads the YAML or JSON file given to --endpoint-defaults. An empty path gives no defaults.
func LoadDefaults(path string) (Defaults, error) {
	if path == "" {
		return Defaults{}, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return Defaults{}, fmt.Errorf("reading endpoint defaults: %w", err)
	}
	defaults, err := parseDefaults(text)
	if err != nil {
		return Defaults{}, fmt.Errorf("endpoint defaults in %s: %w", path, err)
	}
	return defaults, nil
}

func parseDefaults(text []byte) (Defaults, error) {
	doc, err := yaml.YAMLToJSONStrict(text)
	if err != nil {
		return Defaults{}, err
	}
	if hasSecondDocument(text) {
		return Defaults{}, errors.New("must be one YAML document: remove the \"---\" between its fields")
	}
	if err := checkDurations(doc); err != nil {
		return Defaults{}, err
	}
	// The file is decoded into a struct of the fields that it may have, so that any other is unknown.
	var fields []reflect.StructField
	for field := range reflect.TypeFor[Defaults]().Fields() {
		if setting.Of(setting.JSONName(field)).Default != nil {
			fields = append(fields, field)
		}
	}
	file := reflect.New(reflect.StructOf(fields))
	unknown, err := strictjson.UnmarshalStrict(doc, file.Interface())
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Defaults{}, fmt.Errorf("%s: must be %s", mismatch.Field, describeKind(mismatch.Type.Kind()))
	} else if err != nil {
		return Defaults{}, err
	}
	var spec entregav1.WebhookEndpointSpec
	for field, value := range file.Elem().Fields() {
		reflect.ValueOf(&spec).Elem().FieldByName(field.Name).Set(value)
	}
	var names []string
	var errs []error
	for _, f := range setting.Table {
		if f.Default != nil {
			names, errs = append(names, f.Spec), append(errs, f.Default(&spec))
		}
	}
	if last := len(names) - 1; len(unknown) > 0 {
		return Defaults{}, fmt.Errorf("%w; the file takes %s and %s, written as in a WebhookEndpoint's spec",
			errors.Join(unknown...), strings.Join(names[:last], ", "), names[last])
	}
	return Defaults(spec), errors.Join(append(errs, CheckSignatures(spec.Signatures))...)
}

func describeKind(kind reflect.Kind) string {
	switch kind {
	case reflect.Int32:
		return "a whole number within its limits, without quotes"
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.String:
		return "text; put a template in quotes"
	case reflect.Slice:
		return "a list"
	default:
		return "a mapping of fields, as in a WebhookEndpoint's spec"
	}
}

// hasSecondDocument finds settings that the YAML library would silently ignore.
func hasSecondDocument(text []byte) bool {
	decoder := goyaml.NewDecoder(bytes.NewReader(text))
	for i := 0; ; i++ {
		var content any
		if err := decoder.Decode(&content); err != nil {
			return !errors.Is(err, io.EOF)
		}
		if i > 0 && content != nil {
			return true
		}
	}
}

// checkDurations runs before decoding, because metav1.Duration's own errors do not name the field.
func checkDurations(doc []byte) error {
	var raw struct {
		Timeout *string `json:"timeout"`
		Retry   struct {
			Intervals []string `json:"intervals"`
		} `json:"retry"`
		AutoDisable struct {
			MinDuration *string `json:"minDuration"`
		} `json:"autoDisable"`
	}
	if err := json.Unmarshal(doc, &raw); err != nil {
		mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
		switch {
		case !ok:
			return err
		case mismatch.Field == "":
			return errors.New("must be a mapping of fields, such as \"timeout: 20s\"")
		default:
			return fmt.Errorf("%s: unexpected %s; write it as in a WebhookEndpoint's spec, with a unit on each duration",
				mismatch.Field, mismatch.Value)
		}
	}
	errs := []error{
		checkDuration("timeout", raw.Timeout, 10*time.Millisecond, 5*time.Minute),
		checkDuration("autoDisable.minDuration", raw.AutoDisable.MinDuration, 0, 720*time.Hour),
	}
	for i, interval := range raw.Retry.Intervals {
		errs = append(errs, checkDuration(fmt.Sprintf("retry.intervals[%d]", i), &interval, 10*time.Millisecond, 720*time.Hour))
	}
	if len(raw.Retry.Intervals) > 100 {
		errs = append(errs, errors.New("retry.intervals: must have at most 100 items"))
	}
	return errors.Join(errs...)
}

func checkDuration(field string, text *string, least, most time.Duration) error {
	if text == nil {
		return nil
	}
	if d, err := time.ParseDuration(*text); err != nil || d < least || d > most {
		return fmt.Errorf("%s: %q must be a duration from %s to %s in the units ms, s, m or h", field, *text, least, most)
	}
	return nil
}
