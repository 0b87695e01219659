package eventtype

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/jsonvalue"
	"github.com/entrega-dev/entrega/internal/payloadschema"
)

// document is a type's schema or example, which the spec gives as a value or as JSON text.
type document struct {
	// name is the field that it comes from, and overrides the other one if both are set.
	name, overrides string
	// text is valid JSON, or nil if there is none or it has a fault.
	text  []byte
	fault error
}

func documentOf(name string, value *apiextensionsv1.JSON, text string) document {
	if text == "" {
		if value == nil {
			return document{name: name}
		}
		return document{name: name, text: jsonvalue.Readable(value.Raw)}
	}
	d := document{name: name + "JSON"}
	if value != nil {
		d.overrides = name
	}
	// A file that an editor on Windows saved may begin with a byte order mark.
	source := []byte(strings.TrimPrefix(text, "\uFEFF"))
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(source, new(json.RawMessage))); ok {
		d.fault = fmt.Errorf("line %d is not valid JSON: %w", 1+bytes.Count(source[:max(syntax.Offset-1, 0)], []byte("\n")), syntax)
		return d
	}
	var compact bytes.Buffer
	d.fault = json.Compact(&compact, source)
	d.text = compact.Bytes()
	return d
}

// restoreAppliedNulls puts back the nulls that "kubectl apply" drops from every object in a manifest. Without them
// {"const": null} allows anything, and an example lacks keys. kubectl keeps the whole manifest in an annotation.
func restoreAppliedNulls(obj *entregav1.EventType) {
	manifest := obj.Annotations[corev1.LastAppliedConfigAnnotation]
	var applied struct {
		Spec struct {
			Schema  any `json:"schema"`
			Example any `json:"example"`
		} `json:"spec"`
	}
	if !strings.Contains(manifest, ":null") || kubejson.Unmarshal([]byte(manifest), &applied) != nil {
		return
	}
	payloadschema.DropNullKeywords(applied.Spec.Schema)
	restoreNulls(obj.Spec.Schema, applied.Spec.Schema)
	restoreNulls(obj.Spec.Example, applied.Spec.Example)
}

// restoreNulls leaves a value alone that something other than kubectl apply has changed since.
func restoreNulls(stored *apiextensionsv1.JSON, applied any) {
	var value any
	if stored == nil || kubejson.Unmarshal(stored.Raw, &value) != nil || !lacksOnlyNulls(value, applied) {
		return
	}
	if text, err := json.Marshal(applied); err == nil {
		stored.Raw = text
	}
}

// lacksOnlyNulls reports whether part is whole, but for members that are null.
func lacksOnlyNulls(part, whole any) bool {
	switch whole := whole.(type) {
	case map[string]any:
		object, same := part.(map[string]any)
		shared := 0
		for key, member := range whole {
			kept, has := object[key]
			if has {
				shared++
			}
			same = same && lacksOnlyNulls(kept, member)
		}
		return same && shared == len(object)
	case []any:
		list, same := part.([]any)
		same = same && len(list) == len(whole)
		for i := 0; same && i < len(whole); i++ {
			same = lacksOnlyNulls(list[i], whole[i])
		}
		return same
	default:
		return reflect.DeepEqual(part, whole)
	}
}
