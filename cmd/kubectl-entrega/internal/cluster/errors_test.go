package cluster_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
)

func TestCluster(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Cluster")
}

func answer(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func hangUpInMidReply(w http.ResponseWriter, req *http.Request) {
	_, _ = io.WriteString(w, `{"status":`)
	w.(http.Flusher).Flush()
	hangUp(w, req)
}

func endInMidReply(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"status":`) }

var _ = DescribeTable("Whether a failed request may succeed later, on both versions of HTTP",
	func(ctx SpecContext, handler http.HandlerFunc, transient bool) {
		for _, http2 := range []bool{false, true} {
			server := httptest.NewUnstartedServer(handler)
			server.EnableHTTP2 = http2
			server.StartTLS()
			DeferCleanup(server.Close)
			client, err := cluster.New(&rest.Config{Host: server.URL, Transport: server.Client().Transport}, "shop")
			Expect(err).NotTo(HaveOccurred())
			_, err = client.History().Attempts(ctx, historyv1.AttemptReportSpec{})
			Expect(err).To(HaveOccurred())
			Expect(cluster.Transient(err)).To(Equal(transient), "HTTP/2 %t: %v", http2, err)
		}
	},
	Entry("no reply", hangUp, true),
	Entry("half of a reply", hangUpInMidReply, true),
	Entry("half of a reply, which a proxy ends cleanly", endInMidReply, true),
	Entry("a proxy's 502", answer(http.StatusBadGateway), true),
	Entry("503", answer(http.StatusServiceUnavailable), true),
	Entry("429", answer(http.StatusTooManyRequests), true),
	Entry("401", answer(http.StatusUnauthorized), false),
	Entry("403", answer(http.StatusForbidden), false),
	Entry("410", answer(http.StatusGone), false),
)
