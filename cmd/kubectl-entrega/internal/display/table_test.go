package display_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

var _ = DescribeTable("A table that is too wide", func(width int, want string) {
	var text strings.Builder
	p := display.NewPrinter(&text)
	p.Width = width
	p.Table(display.Layout{Clip: []string{"TENANT"}, Drop: []string{"CHART"}},
		[][]string{{"NAME", "CHART", "TENANT"}, {"rest-abcdefghijkl", "12345678", "a tenant with a long name"}})
	Expect(strings.Split(text.String(), "\n")[1]).To(Equal(want))
},
	Entry("clips what its layout names", 43, "rest-abcdefghijkl  12345678  a tenant with…"),
	Entry("then drops a column", 35, "rest-abcdefghijkl  a tenant with a…"),
	Entry("then clips the widest", 28, "rest-abcdefgh…  a tenant wi…"),
)

var _ = It("writes sizes in at most seven columns", func() {
	for n, want := range map[int64]string{0: "0B", 999: "999B", 1000: "1.0kB", 999_949: "999.9kB", 999_950: "1.0MB", 1 << 62: "4.6EB"} {
		Expect(display.Bytes(n)).To(Equal(want))
	}
})
