package e2e_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// savingSection defines the shell function that the scripts of docs/moving.md share.
const savingSection = "What cannot move"

var _ = Describe("A script for moving from another sender", Label("guides"), onSQLitePrograms, func() {
	var g *guide
	BeforeEach(func() {
		g = openGuide("moving.md")
		clear(g.unrun)
	})
	// attempt runs a section as a terminal would, which goes on after a failure. It returns the lines printed, and then the exit status.
	attempt := func(title string, variables []string) []string {
		GinkgoHelper()
		script := "set +e; exec 2>&1\n" + g.blocks["sh"][savingSection] + g.blocks["sh"][title] + `echo "status $?"`
		return strings.Split(strings.TrimSpace(g.shell(script, variables...)), "\n")
	}

	It("names what cannot move from Svix, and its file does not import", func() {
		Expect(attempt("From Svix", svixWith(
			map[string]string{"a": `"channels": ["eu"]`, "b": `"throttleRate": 5`, "c": "", "d": "", "e": `"filterTypes": ["order.paid"]`},
			map[string]string{
				"c/transformation": `{"enabled": true, "code": "function handler(w) { return w }"}`,
				"d/headers":        `{"headers": {}, "sensitive": ["authorization"]}`,
				"e/transformation": `{"enabled": false, "code": null}`,
			},
		))).To(Equal([]string{"acme a: channels", "acme b: a rate limit", "acme c: a transformation", "acme d: the header authorization", "status 1"}))
		Expect(g.shell(`jq -c 'select(.externalId == "e").events' "$FILE"`)).To(ContainSubstring(`["order.paid"]`))
		Expect(g.shell(`kubectl entrega import "$FILE" 2>&1 || true`)).To(And(ContainSubstring("cannotMove"), ContainSubstring("nothing was written")))
	})

	It("names what cannot move from Convoy", func() {
		Expect(attempt("From Convoy", convoyWith(
			map[string]string{
				"a": "", "b": "", "c": "", "d": "", "e": `"authentication": {"type": "oauth2"}, "mtls_client_cert": {"client_cert": "x"}`,
				"f": `"advanced_signatures": false, "rate_limit": 5, "content_type": "application/x-www-form-urlencoded"`, "g": "",
			},
			[]convoySubscription{
				{endpoint: "a", event: "*", members: `"function": "function transform(p) { return p }"`},
				{endpoint: "b", event: "*", members: `"filter_config": {"event_types": ["*"], "filter": {"body": {"total": 5}}}`},
				{endpoint: "c", event: "order.paid", typeFilter: `"headers": {"x-region": "eu"}`},
				{endpoint: "d", event: "order.paid", typeFilter: `"enabled_at": null`},
				{endpoint: "e", event: "*"}, {endpoint: "f", event: "*"}, {endpoint: "g", event: "*", members: `"source_metadata": {"uid": "src_1"}`},
			},
		))).To(Equal([]string{
			"globex a: a function", "globex b: a filter", "globex c: a filter", "globex d: a filter", "globex e: a client certificate, oauth2",
			"globex f: a content type, a rate limit, the other signature format", "globex g: a source", "status 1",
		}))
	})

	It("names what cannot move from Outpost", func() {
		Expect(attempt("From Outpost", outpostWith(g, map[string]string{
			"a": `"filter": {"data": {"total": {"$gte": 100}}}`, "b": `"type": "rabbitmq", "config": {}`, "c": `"topics": "*", "filter": null`,
		}))).To(Equal([]string{"initech a: a filter", "initech b: the type rabbitmq", "status 1"}))
	})

	It("leaves no file to import if the service fails halfway", func() {
		g.write("svix.jsonl", "from an earlier run")
		Expect(attempt("From Svix", svixWith(map[string]string{"a": "", "b": ""}, map[string]string{"b/secret": ""}))).
			To(And(ContainElement(ContainSubstring("404")), Not(ContainElement("status 0"))))
		Expect(g.shell("ls")).NotTo(ContainSubstring("svix.jsonl"))
	})
})
