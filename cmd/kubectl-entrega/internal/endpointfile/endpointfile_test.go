package endpointfile

import (
	"encoding/csv"
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/textfile"
)

func TestEndpointFile(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Endpoint files")
}

func withoutLines(rows []Row) []Row {
	for i := range rows {
		rows[i].Line, rows[i].SecretMissing = 0, false
	}
	return rows
}

func read(text string, ignored ...string) []Row {
	GinkgoHelper()
	text, err := textfile.Decode([]byte(text), "")
	Expect(err).NotTo(HaveOccurred())
	rows, faults := Read(text, ignored)
	Expect(faults).To(BeEmpty())
	return withoutLines(rows)
}

func faultsOf(text string) (lines []string) {
	_, faults := Read(text, nil)
	for _, fault := range faults {
		lines = append(lines, fmt.Sprintf("%d: %s", fault.Line, fault.Message))
	}
	return lines
}

var _ = Describe("Read", func() {
	DescribeTable("reads the sample", func(name string) {
		text, err := os.ReadFile("testdata/" + name)
		Expect(err).NotTo(HaveOccurred())
		Expect(read(string(text))).To(Equal([]Row{
			{
				Tenant: "acme", URL: "https://hooks.acme.example/orders", Events: []string{"order.paid", "order.refunded"},
				Secret: "acme-secret-0123456789", ExternalID: "00417", Name: "Acme, Inc.", Headers: map[string]string{"X-Api-Key": "k1"},
			},
			{
				Tenant: "globex", URL: "https://globex.example/in?x=1", Events: []string{"order.*"}, Secret: "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
				ExternalID: "ep_2", Name: "Café São João", Headers: map[string]string{"Authorization": "Bearer t"},
			},
			{Tenant: "1042", URL: "https://initech.example/hooks", ExternalID: "ep_3", Name: "Initech"},
		}))
	}, Entry(nil, "customers.csv"), Entry(nil, "customers.jsonl"))

	DescribeTable("gives the same row for", func(text string) {
		Expect(read(text, "Created At")).To(Equal([]Row{{URL: "https://a.example", ExternalID: "007", Events: []string{"a.b", "c.*"}}}))
	},
		Entry("semicolons, a mark and CRLF", "\uFEFFurl;externalId;events\r\nhttps://a.example;007;a.b,c.*\r\n"),
		Entry("tabs and CR", "url\tname\texternalId\tevents\rhttps://a.example\t\t007\ta.b c.*"),
		Entry("Excel's sep line", "sep=|\nurl|externalId|events\nhttps://a.example|007|a.b;c.*"),
		Entry("a title, empty rows and empty columns", "Our \"hooks,,,\n,,,\n,url,externalId,events,,\n\n,https://a.example,007,a.b;c.*,,\n,,,,,\n"),
		Entry("titles as people type them", " Webhook URL , External ID,EVENT_TYPES\n https://a.example\u00a0, 007 , \"a.b, c.*\""),
		Entry("a list on several lines", "url,externalId,events\nhttps://a.example,'007,\"a.b\r\nc.*\""),
		Entry("a database's export", "url,external_id,events,name,created_at\nhttps://a.example,007,\"{a.b,c.*}\",\\N,2026-07-27"),
		Entry("a data frame", ",url,externalId,events\n0,https://a.example,\"=\"\"007\"\"\",a.b c.*"),
		Entry("a short row and a repeated header", "url,externalId,events,name\nhttps://a.example,007,a.b c.*\nurl,externalId,events,name"),
		Entry("a JSON array on several lines", "[\n {\n  \"url\": \"https://a.example\",\n  \"external_id\": \"007\", \"events\": \"a.b,c.*\", \"createdAt\": 1\n }\n]"),
	)

	It("keeps the digits of a long number, and an apostrophe that belongs to a name", func() {
		Expect(read(`{"url": "u", "externalId": 9007199254740993}`)[0].ExternalID).To(Equal("9007199254740993"))
		Expect(read("url,name\nu,'t Hoekje")[0].Name).To(Equal("'t Hoekje"))
	})

	It("reads a header from each line of a cell", func() {
		Expect(read("url,headers\nu,\"Cookie: a=1; b=2\n\nX-Url: https://a.example\"")[0].Headers).
			To(Equal(map[string]string{"Cookie": "a=1; b=2", "X-Url": "https://a.example"}))
	})

	It("names the line of every fault in a CSV, and no secret", func() {
		faults := faultsOf(strings.Join([]string{
			"Customers", "url,externalId,headers,secrets,events", "u1,1,\"A: b\nC: d\"", ",2", "u3,1", "u4,1.23457E+17", "u5,5,hunter2",
			"u6,6,A: hunter2; B: c", "u7,7,,,,hunter2", `u8,8,a"hunter2`, "u9", "u9", "u10,10,,,[]", `u11,"11`, "u12",
		}, "\n"))
		Expect(faults).To(HaveExactElements(
			HavePrefix(`2: the column "secrets" is not one of`), Equal("5: url: is missing"), HavePrefix("6: externalId: line 3 has"),
			HavePrefix("7: externalId: a spreadsheet has replaced"), HavePrefix("8: headers: must be"), HavePrefix("9: headers: the value of A"),
			HavePrefix("10: cell 6 is under no column"), HavePrefix("11: a quotation mark"), HavePrefix("13: repeats line 12"),
			HavePrefix("14: events: names no event"), HavePrefix("15: a quotation mark"),
		))
		Expect(strings.Join(faults, "")).NotTo(ContainSubstring("hunter2"))
	})

	It("names the line of every fault in JSON Lines up to the first of syntax, and no secret", func() {
		faults := faultsOf(strings.Join([]string{
			`{"url": "u1", "secert": "hunter2"}`, ``, `{"url": "u3", "url": "u4"}`, `{"url": "u6", "name": true, "events": [1], "headers": []}`,
			`{"url": "u7", "secert": ""}`, `"hunter2"`, `{"url": "u8", "URL": "u9"}`, `{"url": "u2", "secret": hunter2}`, `{"not": "read"}`,
		}, "\n"))
		Expect(faults).To(HaveExactElements(
			HavePrefix(`1: the key "secert"`), Equal("3: url: is there twice"), HavePrefix("4: events: must"), HavePrefix("4: headers: must"),
			HavePrefix("4: name: must"), HavePrefix("6: not a JSON object"), Equal("7: url: is there twice"), Equal("8: not valid JSON, at or after the key secret"),
		))
		Expect(faultsOf(`{"url": "u1"}` + "\n" + `{"url": `)).To(ConsistOf("2: the JSON object does not end"))
		Expect(strings.Join(faults, "")).NotTo(ContainSubstring("hunter2"))
	})

	It("does not take an endpoint above the header for a title", func() {
		Expect(faultsOf("acme,https://a.example\ntenant,url\nglobex,https://b.example")).To(ConsistOf(HavePrefix("1: no header")))
		Expect(faultsOf(" \n")).To(ConsistOf("0: the file is empty"))
	})
})

var _ = DescribeTable("A cell stays text in a spreadsheet", func(value, cell string) {
	records, err := csv.NewReader(strings.NewReader(CSV([]Row{{URL: "u", Name: value}}, false))).ReadAll()
	Expect(err).NotTo(HaveOccurred())
	Expect(records[1][4]).To(Equal(cell))
},
	Entry(nil, "=1+1", "'=1+1"), Entry(nil, "\t@SUM(A1)", "'@SUM(A1)"), Entry(nil, "+55 11", "'+55 11"), Entry(nil, "-x", "'-x"),
	Entry(nil, "007", "'007"), Entry(nil, "123456789012345678", "'123456789012345678"), Entry(nil, "1e5", "'1e5"), Entry(nil, "3/4", "'3/4"),
	Entry(nil, "Mar 1", "'Mar 1"), Entry(nil, "TRUE", "'TRUE"), Entry(nil, "'=x", "''=x"),
	Entry(nil, "1042", "1042"), Entry(nil, "Acme", "Acme"), Entry(nil, "'t Hoekje", "'t Hoekje"),
)

func TestRoundTrip(t *testing.T) {
	parts := rapid.SampledFrom([]string{"a", "0", "7", "'", `"`, "=", ",", ";", "\n", " ", "é", "NULL", "null", `\N`, "#N/A", "E+1", "[", "{", ":", "url", "-", "."})
	text := rapid.Map(rapid.SliceOfN(parts, 0, 4), func(parts []string) string { return trim(strings.Join(parts, "")) })
	word := text.Filter(func(text string) bool { return text != "" })
	row := rapid.Custom(func(t *rapid.T) Row {
		r := Row{
			Tenant: text.Draw(t, "tenant"), URL: "https://a.example/" + text.Draw(t, "path"), Secret: text.Draw(t, "secret"),
			ExternalID: text.Draw(t, "externalId"), Name: text.Draw(t, "name"),
		}
		if rapid.Bool().Draw(t, "lists") {
			r.Events, r.Headers = rapid.SliceOfN(word, 1, 3).Draw(t, "events"), rapid.MapOfN(word, text, 1, 2).Draw(t, "headers")
		}
		return r
	})
	g := NewWithT(t)
	for seed := range 500 {
		rows := rapid.SliceOfNDistinct(row, 1, 4, func(r Row) string { return r.Identity() }).Example(seed)
		for _, file := range []string{CSV(rows, true), JSONLines(rows)} {
			decoded, err := textfile.Decode([]byte(file), "")
			g.Expect(err).NotTo(HaveOccurred())
			again, faults := Read(decoded, nil)
			g.Expect(faults).To(BeEmpty(), file)
			g.Expect(withoutLines(again)).To(Equal(rows), file)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"customers.csv", "customers.jsonl"} {
		sample, err := os.ReadFile("testdata/" + name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(sample)
	}
	f.Add([]byte("\xff\xfeu\x00r\x00l\x00\r\x00\"\x00"))
	f.Add([]byte("[{\"url\":1},null,\n{"))
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := textfile.Decode(data, "")
		if err != nil {
			return
		}
		g, lines := NewWithT(t), strings.Count(text, "\n")+1
		rows, faults := Read(text, nil)
		for _, fault := range faults {
			g.Expect(fault.Line).To(BeNumerically("<=", lines))
		}
		for _, row := range rows {
			g.Expect(row.URL).NotTo(BeEmpty())
			g.Expect(row.Line).To(And(BeNumerically(">", 0), BeNumerically("<=", lines)))
		}
		if len(rows) > 0 {
			again, faults := Read(JSONLines(rows), nil)
			g.Expect(faults).To(BeEmpty())
			g.Expect(withoutLines(again)).To(Equal(withoutLines(rows)))
		}
	})
}
