package e2e_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// arrival is a request that a receiver got.
type arrival struct {
	Header http.Header
	Body   string
	At     time.Time
	// Client is the name in the client's certificate.
	Client string
}

// verify uses the Standard Webhooks library.
func (a arrival) verify(secret string) error {
	return must(standardwebhooks.NewWebhook(secret)).Verify([]byte(a.Body), a.Header)
}

// signature is what X-Joinotify-Signature-256 must be.
func (a arrival) signature(secret string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(a.Header.Get("Webhook-Timestamp") + "." + a.Body))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

type receiver struct {
	*httptest.Server

	mu       sync.Mutex
	arrivals []arrival
	respond  func(http.ResponseWriter, arrival)
}

func newUnstartedReceiver(status int) *receiver {
	r := &receiver{}
	r.answer(status)
	r.Server = httptest.NewUnstartedServer(r)
	DeferCleanup(r.Close)
	return r
}

func newReceiver(status int) *receiver {
	r := newUnstartedReceiver(status)
	r.Start()
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return
	}
	a := arrival{Header: req.Header, Body: string(body), At: time.Now()}
	if req.TLS != nil && len(req.TLS.PeerCertificates) > 0 {
		a.Client = req.TLS.PeerCertificates[0].Subject.CommonName
	}
	r.mu.Lock()
	r.arrivals = append(r.arrivals, a)
	respond := r.respond
	r.mu.Unlock()
	respond(w, a)
}

func (r *receiver) handle(respond func(http.ResponseWriter, arrival)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.respond = respond
}

func (r *receiver) answer(status int) {
	r.handle(func(w http.ResponseWriter, _ arrival) { w.WriteHeader(status) })
}

func (r *receiver) got() []arrival {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.arrivals)
}

func (r *receiver) last() arrival { return r.got()[len(r.got())-1] }

func (r *receiver) bodies() []string { return ids(r.got(), func(a arrival) string { return a.Body }) }

// hold makes requests wait until the returned function lets them all answer status.
func (r *receiver) hold(status int) func() {
	gate := make(chan struct{})
	release := sync.OnceFunc(func() { close(gate) })
	DeferCleanup(release)
	r.handle(func(w http.ResponseWriter, _ arrival) {
		<-gate
		w.WriteHeader(status)
	})
	return release
}

func numbers(n int) (list []string) {
	for i := range n {
		list = append(list, fmt.Sprint(i))
	}
	return list
}
