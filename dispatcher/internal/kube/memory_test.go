package kube

import (
	"context"
	"net/http"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/internal/testenv/crowd"
)

// watching returns a view that watches through config until the spec ends.
func watching(config *rest.Config) *View {
	v, err := New(Options{Config: config, Store: unopened(), OnChange: func(string) {}, Clock: clock.RealClock{}, Logger: ginkgo.GinkgoLogr})
	Expect(err).NotTo(HaveOccurred())
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { v.Watch(ctx) })
	ginkgo.DeferCleanup(func() {
		cancel()
		running.Wait()
	})
	return v
}

// warmGoroutines runs more at once than the two watches do. The runtime never frees a goroutine's record, and how many
// the watches need depends on how busy the machine is.
func warmGoroutines() {
	var all sync.WaitGroup
	release := make(chan struct{})
	for range 2500 {
		all.Go(func() { <-release })
	}
	close(release)
	all.Wait()
}

var _ = ginkgo.It("keeps an idle endpoint with its Secret in little memory", func() {
	warmGoroutines()
	many := crowd.New("customers")
	v := watching(&rest.Config{Host: "http://127.0.0.1:1", WrapTransport: many.Wrap})
	Eventually(v.Namespaces.Synced()).WithTimeout(5 * time.Minute).Should(BeClosed())
	troubled, total := v.Directory.Troubled("")
	Expect(troubled).To(BeEmpty())
	Expect(total).To(Equal(crowd.Size))

	idle := many.BytesEach()
	ginkgo.AddReportEntry("bytes for each endpoint", idle)
	Expect(idle).To(BeNumerically("<", 1900))
})

// heldPage makes the first request for the second page of endpoints wait until expire is closed, and then fail.
type heldPage struct {
	next   http.RoundTripper
	expire chan struct{}
	held   *atomic.Bool
}

func (h heldPage) RoundTrip(req *http.Request) (*http.Response, error) {
	if path.Base(req.URL.Path) != "webhookendpoints" || !req.URL.Query().Has("continue") || h.held.Swap(true) {
		return h.next.RoundTrip(req)
	}
	select {
	case <-h.expire:
	case <-req.Context().Done():
	}
	return &http.Response{StatusCode: http.StatusGone, Body: http.NoBody, Request: req}, nil
}

var _ = ginkgo.It("builds entries as the first list arrives, but serves only from a whole one", func() {
	many, expire, held := crowd.New("customers"), make(chan struct{}), &atomic.Bool{}
	v := watching(&rest.Config{Host: "http://127.0.0.1:1", WrapTransport: func(next http.RoundTripper) http.RoundTripper {
		return heldPage{many.Wrap(next), expire, held}
	}})
	total := func() int { return len(v.Directory.Select(func(*directory.Entry) bool { return true })) }
	Eventually(total).WithTimeout(5 * time.Minute).Should(Equal(500))
	Expect(v.Namespaces.IsSynced()).To(BeFalse())

	close(expire)
	Eventually(v.Namespaces.Synced()).WithTimeout(5 * time.Minute).Should(BeClosed())
	Expect(total()).To(Equal(crowd.Size))
})
