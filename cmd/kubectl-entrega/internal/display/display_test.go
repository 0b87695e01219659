package display_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

func TestDisplay(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Display")
}

func printed(write func(*display.Printer)) string {
	var out strings.Builder
	write(display.NewPrinter(&out))
	return out.String()
}

func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) })
}

var hostileText = rapid.StringOfN(rapid.RuneFrom([]rune("ay0 :#'\"\\\n\r\t\x00\x1b\x7f\u0085\u009b\u202e\u2066\u2028\uffff\u0301漢😀")), 0, 300, -1)

var _ = Describe("A Printer", func() {
	It("keeps any text free of controls and within 80 columns", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			text := hostileText.Draw(t, "text")
			out := printed(func(p *display.Printer) {
				p.Field("Label", text)
				p.Table(display.Layout{}, [][]string{{"A", "B"}, {text, text}})
				p.Failure(display.Advise(text).For(errors.New(text)))
			})
			g := NewWithT(t)
			g.Expect(hasControl(out)).To(BeFalse())
			for line := range strings.SplitSeq(out, "\n") {
				g.Expect(display.Columns(line)).To(BeNumerically("<=", 80))
			}
		})
	})

	DescribeTable("encodes any text without loss and without raw controls", func(format display.Format) {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g, value := NewWithT(t), map[string]string{"body": hostileText.Draw(t, "text")}
			out := printed(func(p *display.Printer) { g.Expect(p.Encode(format, value)).To(Succeed()) })
			g.Expect(hasControl(out)).To(BeFalse())
			var decoded map[string]string
			g.Expect(yaml.Unmarshal([]byte(out), &decoded)).To(Succeed())
			g.Expect(decoded).To(Equal(value))
		})
	}, Entry("as JSON", display.JSON), Entry("as YAML", display.YAML))

	It("separates YAML documents", func() {
		Expect(printed(func(p *display.Printer) {
			Expect(p.Encode(display.YAML, []int{1})).To(Succeed())
			Expect(p.Encode(display.YAML, []int{2})).To(Succeed())
		})).To(Equal("- 1\n---\n- 2\n"))
	})

	It("quotes a command's words and continues its lines for a shell", func() {
		long := strings.Repeat("x", 70)
		Expect(printed(func(p *display.Printer) { p.Command("kubectl", "it's", long, "|", "cat") })).
			To(Equal("  kubectl 'it'\\''s' \\\n    " + long + " | \\\n    cat\n"))
	})

	It("prints each of several errors with its own advice", func() {
		advised := display.Advise("Run:", []string{"ls"}).For(errors.New("one"))
		Expect(printed(func(p *display.Printer) { p.Failure(errors.Join(fmt.Errorf("first: %w", advised), errors.New("two"))) })).
			To(Equal("error: first: one\nRun:\n  ls\nerror: two\n"))
	})
})

var _ = Describe("Formatting", func() {
	It("spells controls out", func() {
		Expect(display.Clean("a\x1b[2J\u202eb\r\n")).To(Equal(`a\x1b[2J\u202eb  `))
	})

	It("clips by columns rather than by characters", func() {
		Expect(display.Clip("漢字漢字", 6)).To(Equal("漢字…"))
	})

	It("shows the smallest loss in a chart and in a percentage", func() {
		Expect(display.Chart([]float64{display.NoValue, 0, 0.5, 0.9999, 1}, 1)).To(Equal("·▁▄▇█"))
		Expect(display.Percent(9999, 10000)).To(Equal("99.9%"))
	})

	It("groups digits", func() {
		Expect(display.Count(1234567, "event", "events")).To(Equal("1,234,567 events"))
	})
})
