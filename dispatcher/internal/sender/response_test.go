package sender_test

import (
	"compress/gzip"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A response", func() {
	var f *fixture
	BeforeEach(func() { f = newFixture() })

	DescribeTable("succeeds only with a 2xx status, and has no error either way", func(status int, succeeded bool) {
		r := newReceiver(reply(status, ""))
		attempt := f.send(endpointAt(r.URL))
		Expect(attempt.ResponseStatus).To(Equal(status))
		Expect(attempt.Error).To(BeEmpty())
		Expect(attempt.Succeeded()).To(Equal(succeeded))
		Expect(r.requests()).To(HaveLen(1))
	},
		Entry(nil, 200, true), Entry(nil, 204, true), Entry(nil, 299, true),
		Entry(nil, 304, false), Entry(nil, 403, false), Entry(nil, 429, false), Entry(nil, 500, false),
	)

	DescribeTable("is never followed to another page", func(status int) {
		page := newReceiver(accept)
		r := newReceiver(http.RedirectHandler(page.URL, status).ServeHTTP)
		Expect(f.send(endpointAt(r.URL))).To(And(HaveField("ResponseStatus", status), Not(beDelivered())))
		Expect(page.requests()).To(BeEmpty())
	}, Entry(nil, 301), Entry(nil, 302), Entry(nil, 307), Entry(nil, 308))

	It("is awaited past an informational one", func() {
		r := newReceiver(raw("HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n"))
		Expect(f.send(endpointAt(r.URL)).ResponseStatus).To(Equal(http.StatusNoContent))
	})

	It("fails at once when it switches protocols", func() {
		r := newReceiver(func(w http.ResponseWriter, _ *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				defer conn.Close()
				_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
				_, _ = io.Copy(io.Discard, conn)
			}
		})
		Eventually(f.begin(endpointAt(r.URL))).Should(Receive(And(HaveField("ResponseStatus", 101), Not(beDelivered()))))
	})

	DescribeTable("has the start of its body recorded", func(body, recorded string) {
		r := newReceiver(reply(http.StatusInternalServerError, body))
		Expect(f.send(endpointAt(r.URL)).ResponseBody).To(Equal(recorded))
	},
		Entry("text", "Internal Server Error", "Internal Server Error"),
		Entry("NUL and a bad byte", "\x00\xff", "\uFFFD\uFFFD"),
		Entry("3,000 characters of three bytes", strings.Repeat("€", 3000), strings.Repeat("€", 2000)),
		Entry("3,000 characters of four bytes", strings.Repeat("📦", 3000), strings.Repeat("📦", 2000)),
		Entry("a character across the last byte read", "a"+strings.Repeat("📦", 3000), "a"+strings.Repeat("📦", 1999)),
	)

	DescribeTable("of 100 MB is judged by its status, in flat memory", func(gzipped bool) {
		chunk := make([]byte, 100_000)
		r := newReceiver(func(w http.ResponseWriter, _ *http.Request) {
			var body io.Writer = w
			if gzipped {
				w.Header().Set("Content-Encoding", "gzip")
				compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
				defer compressor.Close()
				body = compressor
			}
			for range 1000 {
				if _, err := body.Write(chunk); err != nil {
					return
				}
			}
		})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		Expect(f.send(endpointAt(r.URL))).To(beDelivered())
		runtime.ReadMemStats(&after)
		Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", 8<<20))
	}, Entry("plain", false), Entry("gzipped", true))

	It("is kept when the receiver hangs up without reading the request", func() {
		ep := endpointAt("http://" + listen(func(conn *net.TCPConn) {
			_, _ = conn.Read(make([]byte, 1))
			_, _ = io.WriteString(conn, "HTTP/1.1 413 Too Large\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
		}))
		large := job
		large.Payload = make([]byte, 1<<20)
		for range 20 {
			Expect(f.sendJob(ep, large).ResponseStatus).To(Equal(http.StatusRequestEntityTooLarge))
		}
	})

	It("is read no further than 1 MiB", func() {
		r := newReceiver(func(w http.ResponseWriter, req *http.Request) {
			_, _ = w.Write(make([]byte, 1<<20))
			_ = http.NewResponseController(w).Flush()
			hang(w, req)
		})
		Eventually(f.begin(endpointAt(r.URL))).Should(Receive(beDelivered()))
	})

	DescribeTable("has its Retry-After read", func(value string, wait time.Duration) {
		f.clock.SetTime(time.Date(2026, time.July, 27, 14, 0, 0, 0, time.UTC))
		r := newReceiver(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", value)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		Expect(f.send(endpointAt(r.URL)).RetryAfter).To(Equal(wait))
	},
		Entry("seconds", "120", 2*time.Minute),
		Entry("more seconds than a duration holds", "99999999999999999999", (1<<32-1)*time.Second),
		Entry("a fraction", "119.5", 119500*time.Millisecond),
		Entry("a number that is not one", "NaN", time.Duration(0)),
		Entry("a date", "Mon, 27 Jul 2026 14:05:00 GMT", 5*time.Minute),
		Entry("a date that has passed", "Mon, 27 Jul 2026 13:00:00 GMT", time.Duration(0)),
		Entry("a negative number", "-5", time.Duration(0)),
		Entry("words", "soon", time.Duration(0)),
	)

	It("has its Retry-After date counted from the end of the attempt, as the gap is", func() {
		at := f.clock.Now().Add(time.Minute)
		r := newReceiver(func(w http.ResponseWriter, _ *http.Request) {
			f.clock.Step(10 * time.Second)
			w.Header().Set("Retry-After", at.UTC().Format(http.TimeFormat))
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		attempt := f.send(endpointAt(r.URL))
		Expect(attempt.EndedAt().Add(attempt.RetryAfter)).To(BeTemporally("==", at))
	})
})
