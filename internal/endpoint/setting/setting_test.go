package setting

import (
	"reflect"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestSetting(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Setting")
}

func jsonNames[T any]() (names []string) {
	for field := range reflect.TypeFor[T]().Fields() {
		names = append(names, JSONName(field))
	}
	return names
}

var _ = Describe("The table", func() {
	It("has one row for each field of the spec", func() {
		var rows []string
		for _, f := range Table {
			rows = append(rows, f.Spec)
		}
		Expect(rows).To(ConsistOf(jsonNames[spec]()))
	})

	It("has the keys that REST takes, and shows those that are not secret", func() {
		// A create or a patch takes the first two itself, and a reply words the others itself.
		taken, shown := append(jsonNames[Settings](), "tenant", "active"), append(jsonNames[Shown](), "tenant", "active", "url", "events", "name", "externalId", "metadata", "headers")
		for _, f := range Table {
			if f.Key != "" {
				Expect(taken).To(ContainElement(f.Key), "add it to Settings")
			}
			if f.Key != "" && !f.Secret {
				Expect(shown).To(ContainElement(f.Key), "add it to Shown")
			}
		}
		for _, key := range taken {
			Expect(Table).To(ContainElement(HaveField("Key", key)))
		}
	})

	It("copies the given keys to a spec, but no credentials", func() {
		s := Settings{Name: "CRM", Filter: "true", Paused: true, Headers: map[string]string{"X-Key": "hidden"}, TLS: &TLS{CA: "pem"}}
		got := spec{Ordered: true, ExternalID: "kept"}
		s.CopyTo(&got, append(s.GivenKeys(), "ordered"))
		Expect(got).To(Equal(spec{DisplayName: "CRM", Filter: "true", Paused: true, ExternalID: "kept"}))
		Expect(Show(&got)).To(Equal(Shown{Locked: []string{}, Paused: true, Filter: new("true"), SigningKeyType: "HMAC"}))
		Expect(Show(&spec{}).Filter).To(BeNil())
		s.CopyTo(&got, jsonNames[Settings]())
		Expect(got.ExternalID).To(BeEmpty())
	})

	It("knows what a file carries", func() {
		Expect(Columns()).To(Equal([]string{"tenant", "url", "events", "secret", "externalId", "name", "locked", "headers"}))
		Expect(HasUnexported(&spec{URL: "https://acme.example", HeadersSecretName: "headers", Active: new(true)})).To(BeFalse())
		Expect(HasUnexported(&spec{Ordered: true})).To(BeTrue())
	})
})
