package directory

import (
	"context"
	"testing"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

func TestDirectory(t *testing.T) {
	RegisterFailHandler(ginkgo.Fail)
	ginkgo.RunSpecs(t, "Directory")
}

var _ = ginkgo.It("makes a postponed filter wait for memory if its payload is large", func() {
	r := New(nil)
	gone, cancel := context.WithCancel(context.Background())
	cancel()
	release, err := r.ReserveDecoding(gone, fair.Owner{}, decodingBytes)
	Expect(err).NotTo(HaveOccurred())
	Expect(r.ReserveDecoding(gone, fair.Owner{}, smallPayload)).NotTo(BeNil())
	Expect(r.ReserveDecoding(gone, fair.Owner{}, smallPayload+1)).Error().To(MatchError(context.Canceled))
	release()
	Expect(r.decoding.Used()).To(BeZero())
})
