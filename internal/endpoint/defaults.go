package endpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"time"

	goyaml "go.yaml.in/yaml/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// Defaults are an installation's values for the fields that a spec leaves out. The zero value leaves
// the built-in defaults in force.
type Defaults struct {
	Timeout        *metav1.Duration       `json:"timeout,omitempty"`
	Retry          *entregav1.Retry       `json:"retry,omitempty"`
	AutoDisable    *entregav1.AutoDisable `json:"autoDisable,omitempty"`
	MaxConcurrency *int32                 `json:"maxConcurrency,omitempty"`
	RateLimit      *entregav1.RateLimit   `json:"rateLimit,omitempty"`
	Signatures     []entregav1.Signature  `json:"signatures,omitempty"`
}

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
	var d Defaults
	unknown, err := strictjson.UnmarshalStrict(doc, &d)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Defaults{}, fmt.Errorf("%s: must be %s", mismatch.Field, describeKind(mismatch.Type.Kind()))
	} else if err != nil {
		return Defaults{}, err
	}
	if len(unknown) > 0 {
		return Defaults{}, fmt.Errorf("%w; the file takes timeout, retry, autoDisable, maxConcurrency, rateLimit and signatures, "+
			"written as in a WebhookEndpoint's spec", errors.Join(unknown...))
	}
	return d, errors.Join(d.checkNumbers(), CheckSignatures(d.Signatures))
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

func (d Defaults) checkNumbers() error {
	errs := []error{checkNumber("maxConcurrency", d.MaxConcurrency, 1, 10_000)}
	if d.Retry != nil {
		errs = append(errs, checkNumber("retry.jitterPercent", d.Retry.JitterPercent, 0, 100))
	}
	if d.AutoDisable != nil {
		errs = append(errs, checkNumber("autoDisable.afterFailures", d.AutoDisable.AfterFailures, 0, 1_000_000_000))
	}
	if d.RateLimit != nil {
		errs = append(errs, checkNumber("rateLimit.perSecond", &d.RateLimit.PerSecond, 1, 1_000_000))
	}
	return errors.Join(errs...)
}

func checkNumber(field string, n *int32, least, most int32) error {
	if n != nil && (*n < least || *n > most) {
		return fmt.Errorf("%s: %d must be from %d to %d", field, *n, least, most)
	}
	return nil
}
