package rest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

var _ = Describe("A client that writes its whole body before it reads", func() {
	refusing := func(kind webhook.Kind) http.HandlerFunc {
		s := &server{discards: fair.NewPool("discards", maxDiscards, nil)}
		return func(w http.ResponseWriter, req *http.Request) {
			s.refuse(w, req, fair.Owner{}, webhook.Errorf(kind, "no"))
		}
	}
	// upload returns the error of the write.
	upload := func(handler http.Handler, target string, size int) (net.Conn, error) {
		GinkgoHelper()
		server := httptest.NewServer(handler)
		DeferCleanup(server.Close)
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(conn.Close)
		Expect(conn.SetDeadline(time.Now().Add(time.Minute))).To(Succeed())
		// A small buffer keeps the kernel from taking the body in place of the server.
		Expect(conn.(*net.TCPConn).SetWriteBuffer(256 << 10)).To(Succeed())
		_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n", target, size)
		chunk := strings.Repeat(" ", 1<<20)
		for sent := 0; sent < size && err == nil; sent += len(chunk) {
			_, err = io.WriteString(conn, chunk)
		}
		return conn, err
	}
	api := func() http.Handler { return NewHandler(&service.Gate{}, nil, logr.Discard()) }

	DescribeTable("gets its answer", func(handler http.Handler, target string, mebibytes, status int) {
		conn, err := upload(handler, target, mebibytes<<20)
		Expect(err).NotTo(HaveOccurred())
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		Expect(err).NotTo(HaveOccurred())
		defer resp.Body.Close()
		Expect(resp).To(And(HaveHTTPStatus(status), HaveHTTPBody(ContainSubstring(`{"error":{"type":`))))
	},
		EntryDescription("%[4]d for %[3]d MiB"),
		Entry(nil, refusing(webhook.TooLarge), "POST /events", 5, 413),
		Entry(nil, refusing(webhook.TooLarge), "POST /events", 30, 413),
		Entry(nil, refusing(webhook.Malformed), "POST /events", 5, 400),
		Entry(nil, refusing(webhook.Unauthorized), "POST /events", 5, 401),
		Entry(nil, refusing(webhook.Forbidden), "POST /events", 5, 403),
		Entry(nil, refusing(webhook.RateLimited), "POST /events", 5, 429),
		Entry(nil, api(), "POST /event", 5, 404),
		Entry(nil, api(), "PUT /events", 5, 405),
	)

	It("is cut off past the bound on what is discarded", func() {
		_, err := upload(refusing(webhook.TooLarge), "POST /events", 4*maxDiscardedBytes)
		Expect(err).To(MatchError(Or(ContainSubstring("reset"), ContainSubstring("broken pipe"))))
	})
})
