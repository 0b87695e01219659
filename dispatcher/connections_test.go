package dispatcher

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("keeps only so many connections open that a new client still gets in", func() {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Listener = limitConnections(server.Config, server.Listener, 4)
	go func() { _ = server.Config.Serve(server.Listener) }()
	DeferCleanup(server.Config.Close)
	kept := 0
	for range 10 {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(conn.Close)
		Expect(io.WriteString(conn, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")).Error().NotTo(HaveOccurred())
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(resp.Body.Close()).To(Succeed())
		if !resp.Close {
			kept++
		}
	}
	Expect(kept).To(Equal(3))
})
