package writer

import (
	"strconv"
	"testing"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestWriter(t *testing.T) {
	RegisterFailHandler(ginkgo.Fail)
	ginkgo.RunSpecs(t, "Writer")
}

var _ = ginkgo.DescribeTable("The cache of a namespace with three leases", func(rows, kept int) {
	n := &NamespaceRow{endpoints: map[string]*EndpointRow{}, held: map[int64]heldLease{1: {}, 2: {}, 3: {}}}
	for i := range rows {
		row := &EndpointRow{}
		row.Number = int64(i)
		n.endpoints[strconv.Itoa(i)] = row
	}
	n.dropIdleEndpoints()
	Expect(n.endpoints).To(And(HaveLen(kept), HaveKey("1"), HaveKey("2"), HaveKey("3")))
},
	ginkgo.Entry("keeps every row up to its bound", spareEndpoints+6, spareEndpoints+6),
	ginkgo.Entry("keeps only the leases' rows past it", spareEndpoints+7, 3),
)
