package dispatcher

import (
	"net"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("answers a new client while more connections than the limit have yet to send anything", func() {
	listener, err := listenTCP("127.0.0.1:0", time.Hour)
	Expect(err).NotTo(HaveOccurred())
	server := &http.Server{Handler: http.NotFoundHandler()}
	limited := limitConnections(server, listener, 4)
	go func() { _ = server.Serve(limited) }()
	DeferCleanup(server.Close)
	for range 8 {
		silent, err := net.Dial("tcp", listener.Addr().String())
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(silent.Close)
	}
	resp, err := (&http.Client{Timeout: time.Minute}).Get("http://" + listener.Addr().String())
	Expect(err).NotTo(HaveOccurred())
	Expect(resp.Body.Close()).To(Succeed())
	Expect(resp.StatusCode).To(Equal(http.StatusNotFound))
})
