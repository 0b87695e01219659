package setting

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// Of returns the row of a field of the spec, by its JSON name. It is zero for any other name.
func Of(specField string) Field {
	if i := slices.IndexFunc(Table, func(f Field) bool { return f.Spec == specField }); i >= 0 {
		return Table[i]
	}
	return Field{}
}

// AuditKey is the field's name in the audit trail: its REST key, unless the trail shows only the name of its Secret.
func (f Field) AuditKey() string {
	if f.Secret {
		return f.Spec
	}
	return cmp.Or(f.Key, f.Spec)
}

// JSONName returns the key that a struct's field has in JSON.
func JSONName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

// Values returns the JSON of each field that is set.
func Values(s *entregav1.WebhookEndpointSpec) (values map[string]json.RawMessage) {
	text, _ := json.Marshal(s) // A spec always encodes, and as an object.
	_ = json.Unmarshal(text, &values)
	return values
}

// GivenKeys returns the keys that have a value.
func (s *Settings) GivenKeys() (keys []string) {
	for field, value := range reflect.ValueOf(s).Elem().Fields() {
		if !value.IsZero() {
			keys = append(keys, JSONName(field))
		}
	}
	return keys
}

// CopyTo sets the spec's fields that have one of the keys. It passes over the keys whose values belong in a Secret.
func (s *Settings) CopyTo(target *entregav1.WebhookEndpointSpec, keys []string) {
	given := map[string]reflect.Value{}
	for field, value := range reflect.ValueOf(s).Elem().Fields() {
		if key := JSONName(field); slices.Contains(keys, key) {
			given[key] = value
		}
	}
	for _, f := range Table {
		if f.Secret {
			delete(given, f.Key)
		}
	}
	for field, value := range reflect.ValueOf(target).Elem().Fields() {
		if source, ok := given[Of(JSONName(field)).Key]; ok {
			value.Set(source)
		}
	}
}

// Show copies each field of Shown from the spec's field of the same name. A pointer is nil where the spec's value is empty.
func Show(s *entregav1.WebhookEndpointSpec) (shown Shown) {
	for field, value := range reflect.ValueOf(&shown).Elem().Fields() {
		source := reflect.ValueOf(s).Elem().FieldByName(field.Name)
		if source.Type() == field.Type {
			value.Set(source)
		} else if !source.IsZero() {
			value.Set(source.Addr())
		}
	}
	shown.SigningKeyType = cmp.Or(shown.SigningKeyType, entregav1.SigningKeyHMAC)
	shown.Locked = append([]string{}, shown.Locked...)
	return shown
}

// Columns returns the columns of the files of import and export.
func Columns() (columns []string) {
	for _, f := range Table {
		if f.Column != "" && !slices.Contains(columns, f.Column) {
			columns = append(columns, f.Column)
		}
	}
	return columns
}

// HasUnexported reports whether the spec has a setting that no column carries. It ignores spec.active, which is always set.
func HasUnexported(s *entregav1.WebhookEndpointSpec) bool {
	rest := *s
	rest.Active = nil
	for field, value := range reflect.ValueOf(&rest).Elem().Fields() {
		if Of(JSONName(field)).Column != "" {
			value.SetZero()
		}
	}
	return !equality.Semantic.DeepEqual(&rest, &spec{})
}
