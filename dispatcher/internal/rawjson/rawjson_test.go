package rawjson_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func TestRawJSON(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Raw JSON")
}

var _ = It("calls every proper prefix of an object truncated", func() {
	const text = `{ "a" : [1, true, null, {"b": "\u00e9"}], "c": -1.5e3 }`
	for end := 1; end < len(text); end++ {
		Expect(rawjson.Members([]byte(text[:end]))).Error().To(MatchError(ContainSubstring("truncated")), text[:end])
	}
})

var _ = It("refuses nesting and lengths that would exhaust memory", func() {
	_, err := rawjson.Value([]byte(strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000)))
	Expect(webhook.KindOf(err)).To(Equal(webhook.Malformed))
	Expect(rawjson.Elements([]byte("[" + strings.Repeat("0,", 20_000) + "0]"))).Error().To(MatchError(ContainSubstring("more than")))
})

// FuzzMembers holds the package to encoding/json, and checks that it leaves the text alone.
func FuzzMembers(f *testing.F) {
	for _, seed := range []string{
		`{"a":{"z":1, "z":2},"b":"\ud800"}`, "\uFEFF{\r\n\"a\" : [ ] }\r\n", `{"a":1,}`, `{"a":1]`, `[1,2]`, `{"a"}`, "{\"a\":\"\xff\"}", `{} {}`, "\v{}", `{"\u0061":1e400}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		g := NewWithT(t)
		original, bare := bytes.Clone(text), bytes.TrimPrefix(text, []byte("\uFEFF"))
		valid := utf8.Valid(text) && json.Valid(bare)
		_, err := rawjson.Value(text)
		g.Expect(err == nil).To(Equal(valid), "%v", err)

		var want map[string]json.RawMessage
		isObject := valid && json.Unmarshal(bare, &want) == nil && want != nil
		members, err := rawjson.Members(text)
		g.Expect(text).To(Equal(original))
		if !isObject {
			g.Expect(webhook.KindOf(err)).To(BeElementOf(webhook.Malformed, webhook.Invalid))
			return
		}
		got := map[string]json.RawMessage{}
		for _, member := range members {
			got[member.Name] = member.Value
		}
		g.Expect(got, err).To(Equal(want))
	})
}
