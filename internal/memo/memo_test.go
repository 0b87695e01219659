package memo

import (
	"errors"
	"runtime"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestMemo(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Memo")
}

var _ = Describe("Shared", func() {
	It("computes once for callers at the same time, and makes only them wait", func() {
		var shared Shared[string, int]
		began, release := make(chan struct{}), make(chan struct{})
		results := make([]*Result[int], 8)
		var callers sync.WaitGroup
		for i := range results {
			callers.Go(func() {
				results[i] = shared.Get("slow", func() (int, error) {
					close(began)
					<-release
					return 7, errors.ErrUnsupported
				})
			})
		}
		<-began
		Expect(shared.Get("quick", func() (int, error) { return 1, nil }).Value).To(Equal(1))
		close(release)
		callers.Wait()
		Expect(results).To(HaveEach(BeIdenticalTo(results[0])))
		Expect(results[0]).To(And(HaveField("Value", 7), HaveField("Err", MatchError(errors.ErrUnsupported))))
	})

	It("forgets a result that nobody holds", func() {
		var shared Shared[string, string]
		shared.Get("key", func() (string, error) { return "value", nil })
		Eventually(func() int {
			runtime.GC()
			shared.mu.Lock()
			defer shared.mu.Unlock()
			return len(shared.results)
		}).Should(BeZero())
	})
})

var _ = Describe("Verdicts", func() {
	It("checks each input once while it is among the most recent", func() {
		verdicts, checks := NewVerdicts(2), 0
		check := func(a, b string) error {
			return verdicts.Check(func() error { checks++; return errors.New(a) }, []byte(a), []byte(b))
		}
		for range 2 {
			Expect(check("ab", "c")).To(MatchError("ab"))
			Expect(check("a", "bc")).To(MatchError("a"))
		}
		Expect(checks).To(Equal(2))
		Expect(check("x", "")).To(MatchError("x"))
		Expect(check("ab", "c")).To(MatchError("ab"))
		Expect(checks).To(Equal(4))
	})
})
