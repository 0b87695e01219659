package leasing

import (
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
)

func TestLeasing(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Leasing")
}

var _ = DescribeTable("Passing lanes on", func(own int, busy []int, want []string) {
	var peers []store.Peer
	for i, n := range busy {
		peers = append(peers, store.Peer{Session: fmt.Sprint("peer", i), Busy: n})
	}
	Expect(successors(own, peers)).To(Equal(want))
},
	Entry("does not happen alone", 9, nil, nil),
	Entry("leaves a single endpoint where it is", 1, []int{0}, nil),
	Entry("ignores a small surplus", 105, []int{95}, nil),
	Entry("fills the emptiest peers first", 7, []int{2, 0}, []string{"peer1", "peer1", "peer0", "peer1"}),
)
