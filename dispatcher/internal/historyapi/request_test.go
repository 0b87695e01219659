package historyapi

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
)

func TestHistoryAPI(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "History API")
}

var _ = It("ends a request only after its use case, and starts none afterwards", func() {
	shared, ended, uses := &sharedRequest{request: &admission.Request{}}, make(chan struct{}), 0
	useCase := func(call) (runtime.Object, error) {
		uses++
		go func() { shared.end(); close(ended) }()
		Consistently(ended).ShouldNot(BeClosed())
		return &runtime.Unknown{}, nil
	}
	Expect(shared.use(useCase)).NotTo(BeNil())
	<-ended
	Expect(shared.use(useCase)).Error().To(MatchError(ContainSubstring("ended")))
	Expect(uses).To(Equal(1))
})
