package commit

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
)

// These tests are outside Ginkgo because synctest, whose clock they run on, needs a testing.T.

// runWriter makes each commit take as long as commitTime says.
func runWriter(commitTime func() time.Duration) *Queue[string] {
	q := newQueue[string](newQueuedBytes())
	go q.Run(func(context.Context, []*Request[string]) (func(), error) {
		time.Sleep(commitTime())
		return func() {}, nil
	}, nil)
	return q
}

func publish(q *Queue[string], tenant string, cost int) error {
	return q.Submit(context.Background(), &Request[string]{Kind: Publish, Owner: fair.Owner{Namespace: "shop", Tenant: tenant}, Cost: cost})
}

func TestABacklogLongerThanTheWaitIsAcknowledged(t *testing.T) {
	for _, commitTime := range []time.Duration{150 * time.Millisecond, 450 * time.Millisecond, 1300 * time.Millisecond} {
		t.Run(fmt.Sprint(commitTime), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, q := NewWithT(t), runWriter(func() time.Duration { return commitTime })
				const publishers = 100
				var acknowledged atomic.Int64
				var working sync.WaitGroup
				// Each commit holds one, so this is twice the time that the store needs.
				end := time.Now().Add(2 * publishers * commitTime)
				for i := range publishers {
					working.Go(func() {
						for time.Sleep(time.Duration(i) * 50 * time.Millisecond); time.Now().Before(end); time.Sleep(time.Second) {
							if publish(q, "acme", maxBudget) == nil {
								acknowledged.Add(1)
								return
							}
						}
					})
				}
				time.Sleep(2 * WaitTimeout)
				bystander := publish(q, "globex", 1)
				working.Wait()
				q.Close()
				time.Sleep(time.Hour)
				g.Expect(acknowledged.Load()).To(BeEquivalentTo(publishers))
				g.Expect(bystander).To(Succeed())
			})
		})
	}
}

func TestAPublishOutlastsOneSlowCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		commitTime := make(chan time.Duration, 2)
		commitTime <- WaitTimeout - 100*time.Millisecond
		commitTime <- time.Millisecond
		q := runWriter(func() time.Duration { return <-commitTime })
		defer q.Close()
		go func() { _ = publish(q, "acme", 1) }()
		synctest.Wait()
		NewWithT(t).Expect(publish(q, "acme", 1)).To(Succeed())
	})
}
