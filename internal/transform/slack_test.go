package transform_test

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func slackText(payload string) string {
	GinkgoHelper()
	out, err := apply(spec{Preset: "slack"}, payload)
	Expect(err).NotTo(HaveOccurred())
	var message struct{ Text string }
	Expect(json.Unmarshal(out.Body, &message)).To(Succeed())
	return strings.TrimPrefix(message.Text, "*order.paid*\n")
}

var _ = Describe("A message for Slack", func() {
	link := "https://pay.example/" + strings.Repeat("t", 188)

	DescribeTable("has", func(payload, want string) { Expect(slackText(payload)).To(Equal(want)) },
		Entry("no escapes in an object", `{"customer":{"name":"In\u00eas"}}`, `• customer: {"name":"Inês"}`),
		Entry("no escapes in a list", `["a\/b\nc", "\"\ud83d\ude00\\", 1.50]`, `["a/b c", ""😀\", 1.50]`),
		Entry("no mention that an escape hid", `{"a":["\u003c!channel\u003e"]}`, `• a: ["&lt;!channel&gt;"]`),
		Entry("a long link whole", `{"link":"`+link+`"}`, "• link: "+link),
		Entry("a link whole, and not what follows it", `{"note":"Pay at `+link+` today"}`, "• note: Pay at "+link+" …"),
		Entry("a link in an object whole", `{"a":{"link":"`+link+`"}}`, `• a: {"link":"`+link+" …"),
		Entry("no part of a link that is too long", `{"note":"Pay at `+link+strings.Repeat("t", 4000)+`"}`, "• note: Pay at …"),
		Entry("no part of a link in a key", `{"`+link+`":1}`, "• …: 1"),
	)

	It("has as many whole links as fit, and no part of another", func() {
		long := link + strings.Repeat("t", 500)
		text := slackText("{" + strings.Repeat(`"link":"`+long+`",`, 15) + `"last":1}`)
		Expect(strings.Count(text, long)).To(And(Equal(5), Equal(strings.Count(text, "https"))))
		Expect(utf8.RuneCountInString(text)).To(BeNumerically("<", 4000))
	})
})
