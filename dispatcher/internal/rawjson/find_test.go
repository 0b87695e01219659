package rawjson_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
)

var _ = DescribeTable("Finding text in JSON", func(document, text string, want bool) {
	Expect(rawjson.NewFinder(text).In([]byte(document))).To(Equal(want))
},
	Entry("a number", `{"id":9007199254740993}`, "9007199254740993", true),
	Entry("pasted with a line break", `{"id":81723}`, " 81723\r\n", true),
	Entry("in another case", `{"to":"Ana@Example.COM"}`, "ana@example.com", true),
	Entry("escaped by Python", `{"name":"Jo\u00e3o"}`, "JOÃO", true),
	Entry("escaped by PHP", `{"url":"https:\/\/a.example\/b"}`, "https://a.example/b", true),
	Entry("escaped by Go", `{"shop":"A\u0026B"}`, "a&b", true),
	Entry("as a surrogate pair", `["\ud83d\ude00"]`, "😀", true),
	Entry("copied with its escapes", `["João"]`, `Jo\u00E3o`, true),
	Entry("copied from the middle of an escape", `["Jo\u00e3o"]`, `00e3o`, true),
	Entry("with a backslash that is no escape", `["C:\\new"]`, `c:\new`, true),
	Entry("with quotes", `["say \"hi\""]`, `say "hi"`, true),
	Entry("decomposed", "[\"Joa\u0303o\"]", "joão", true),
	Entry("with a final sigma", `["ΟΔΟΣ"]`, "οδος", true),
	Entry("as an indented page shows it", `{"a":{"id":1,"b":[2]}}`, "\"id\": 1,\n  \"b\": [", true),
	Entry("stored indented", "{\n\t\"id\" : 1\n}", `{"id":1}`, true),
	Entry("with curled quotes", `{"name":"O'Neil"}`, "“name”: “O’Neil”", true),
	Entry("over a line break", `["one\ntwo\u00a0three"]`, "one two three", true),
	Entry("but not across a space", `["12 34"]`, "1234", false),
	Entry("nor with one added", `["1234"]`, "12 34", false),
	Entry("nor as a pattern", `["abc"]`, "a%c", false),
	Entry("nor without its accent", `["João"]`, "joao", false),
	Entry("nor an escape of nothing but space", `["ab"]`, `\n`, false),
)

func FuzzFinder(f *testing.F) {
	f.Add("João \"Zé\" <a&b>\n😀", []byte(`"\ud83d\u`))
	f.Add(`C:\new\u0041`, []byte("\\"))
	f.Fuzz(func(t *testing.T, text string, junk []byte) {
		g, finder := NewWithT(t), rawjson.NewFinder(text)
		g.Expect(finder.In(bytes.Join([][]byte{junk, []byte(text), junk}, nil))).To(BeTrue())
		finder.In(junk)
		if !utf8.ValidString(text) || strings.TrimSpace(text) == "" {
			return
		}
		escaped := ""
		for _, unit := range utf16.Encode([]rune(text)) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		document, err := json.Marshal([]string{text})
		g.Expect(finder.In(document), err).To(BeTrue())
		g.Expect(finder.In([]byte(`["` + escaped + `"]`))).To(BeTrue())
	})
}
