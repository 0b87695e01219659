// Package compatibility_test fails if this checkout lacks a name that a release had. testdata has each release's names, one to a line.
package compatibility_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

func TestCompatibility(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Compatibility")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

var _ = DescribeTable("Every release's names remain", func(kind string, list func(root string) []string) {
	current := list(must(programs.Root()))
	// This makes the list for a new release.
	if file := os.Getenv("ENTREGA_WRITE_NAMES"); file != "" {
		out := must(os.OpenFile(file, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644))
		defer out.Close()
		for _, name := range slices.Compact(slices.Sorted(slices.Values(current))) {
			must(out.WriteString(kind + " " + name + "\n"))
		}
	}
	// Each of these was changed on purpose, and CHANGELOG.md has its upgrade step.
	withdrawn := strings.Split(string(must(os.ReadFile("testdata/withdrawn"))), "\n")
	var kept, lost []string
	for _, file := range must(filepath.Glob("testdata/*.txt")) {
		for line := range strings.Lines(string(must(os.ReadFile(file)))) {
			if name, ok := strings.CutPrefix(strings.TrimSpace(line), kind+" "); ok && slices.Contains(current, name) {
				kept = append(kept, name)
			} else if ok && !slices.Contains(withdrawn, kind+" "+name) {
				lost = append(lost, name)
			}
		}
	}
	Expect(lost).To(BeEmpty())
	Expect(kept).NotTo(BeEmpty())
},
	Entry("commands and flags", "flag", commandsAndFlags),
	Entry("chart values", "value", chartValues),
	Entry("routes", "route", routes),
	Entry("resources' fields", "field", resourceFields),
	Entry("metrics", "metric", metrics),
	Entry("metrics' labels", "label", metricLabels),
	Entry("REST's parameters and JSON keys", "key", restKeys),
	Entry("the history API's JSON keys", "history", historyKeys),
	Entry("exported Go names", "go", exportedNames),
)
