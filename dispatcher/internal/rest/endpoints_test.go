package rest

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/internal/endpoint/setting"
)

// fieldsByKey includes the fields of embedded structs.
func fieldsByKey[T any]() map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if key := nameOf(field, "json"); key != "" {
			fields[key] = field
		}
	}
	return fields
}

// fill gives every part of a value something other than zero.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), value)
	case reflect.String:
		v.SetString("text")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(7)
	}
}

func membersOf[T any](value T) (members map[string]json.RawMessage) {
	text, err := json.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Unmarshal(text, &members)).To(Succeed())
	return members
}

var _ = Describe("The resource's spec and REST's JSON", func() {
	// reshaped has the spec's fields that REST takes in another form, with the key that stands for each.
	reshaped := map[string]string{
		"displayName": "name", "signingSecretName": "secret", "headers": "headers", "headersSecretName": "headers", "tls": "tls", "oauth2": "oauth2",
		"credentialsSecretName": "credentials",
	}
	spec, create, change := fieldsByKey[entregav1.WebhookEndpointSpec](), fieldsByKey[newEndpoint](), fieldsByKey[endpointChange]()

	It("have the same keys, with the Go names and types by which they are copied", func() {
		accepted := maps.Clone(create)
		maps.Copy(accepted, change)
		// keep says how a patch treats the stored credentials, and is no setting.
		wanted := map[string]bool{"keep": true}
		for key, field := range spec {
			if other, ok := reshaped[key]; ok {
				wanted[other] = true
				continue
			}
			wanted[key] = true
			Expect(accepted).To(HaveKeyWithValue(key, And(HaveField("Name", field.Name), HaveField("Type", Equal(field.Type)))))
		}
		Expect(slices.Sorted(maps.Keys(accepted))).To(Equal(slices.Sorted(maps.Keys(wanted))))
	})

	It("have the same keys inside oauth2 and tls, but for what the Secret holds", func() {
		inREST := func(inSpec map[string]reflect.StructField, entries ...string) []string {
			delete(inSpec, "secretName")
			return slices.AppendSeq(entries, maps.Keys(inSpec))
		}
		Expect(maps.Keys(fieldsByKey[setting.OAuth2]())).To(ConsistOf(inREST(fieldsByKey[entregav1.OAuth2](), "clientID", "clientSecret")))
		Expect(maps.Keys(fieldsByKey[setting.TLS]())).To(ConsistOf(inREST(fieldsByKey[entregav1.TLS](), "ca", "certificate", "key")))
	})

	It("have the same values, in a request and in a reply", func() {
		entry, spec := &directory.Entry{}, &entregav1.WebhookEndpointSpec{}
		fill(reflect.ValueOf(spec).Elem())
		entry.SetSpec(spec)
		want := membersOf(spec)
		maps.DeleteFunc(want, func(key string, _ json.RawMessage) bool { return reshaped[key] != "" || key == "active" })
		text, err := json.Marshal(want)
		Expect(err).NotTo(HaveOccurred())
		var body newEndpoint
		Expect(decodeBody(&call{}, text, &body)).To(Succeed())
		read, shown := membersOf(body), membersOf(endpointOf(&endpoints.Endpoint{Entry: entry}))
		for key, value := range want {
			Expect([]json.RawMessage{read[key], shown[key]}).To(HaveEach(MatchJSON(value)), key)
		}
	})
})
