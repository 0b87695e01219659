package nats

import (
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	. "github.com/onsi/gomega"
)

// TestSubjects compares every pair of short filters with the server's own matching.
func TestSubjects(t *testing.T) {
	g := NewWithT(t)
	filters := []string{"a", "b", "*", ">"}
	for i := 0; strings.Count(filters[i], ".") < 2; i++ {
		for _, token := range []string{"a", "b", "*", ">"} {
			if !strings.HasSuffix(filters[i], ">") {
				filters = append(filters, filters[i]+"."+token)
			}
		}
	}
	// The third letter and the fourth token stand for those that no filter names.
	subjects := []string{"a", "b", "c"}
	for i := 0; strings.Count(subjects[i], ".") < 3; i++ {
		subjects = append(subjects, subjects[i]+".a", subjects[i]+".b", subjects[i]+".c")
	}
	for _, a := range filters {
		for _, b := range filters {
			both := slices.ContainsFunc(subjects, func(s string) bool { return server.SubjectMatchesFilter(s, a) && server.SubjectMatchesFilter(s, b) })
			onlyB := slices.ContainsFunc(subjects, func(s string) bool { return !server.SubjectMatchesFilter(s, a) && server.SubjectMatchesFilter(s, b) })
			g.Expect(overlaps(a, b)).To(Equal(both), "%s overlaps %s", a, b)
			g.Expect(covers(a, b)).To(Equal(!onlyB), "%s covers %s", a, b)
		}
	}
}
