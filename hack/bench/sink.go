package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/cert"
)

// behaviour is what a sink does with a request.
type behaviour int32

const (
	answers behaviour = iota
	answersSlowly
	hangs
	fails
	failsAThird
	failsATwentieth
)

// refusesOneIn is how often each behaviour that fails does so, at random.
var refusesOneIn = [...]int{fails: 1, failsAThird: 3, failsATwentieth: 20}

const (
	slowAnswer = 50 * time.Millisecond
	// batchPath is where a request holds many events.
	batchPath = "batches"
)

// receivers serve one sink with and without TLS, and each has a relay that forwards to it.
type receivers struct {
	sink            sink
	sinkURL, tlsURL string
	relay, tlsRelay caller
	// authority signs the certificates of further servers, and the programs trust it.
	authority *tls.Certificate
}

// start starts servers that end with the process: closing them would wait for the requests that hang.
func (r *receivers) start(ctx context.Context, work *workspace) (err error) {
	if r.authority, err = newAuthority(); err != nil {
		return err
	}
	cleartext, secure := httptest.NewUnstartedServer(&r.sink), httptest.NewUnstartedServer(&r.sink)
	cleartext.Config.ConnState, secure.EnableHTTP2 = r.sink.countSockets, true
	cleartext.Start()
	secure.StartTLS()
	r.sinkURL, r.tlsURL = cleartext.URL+"/", secure.URL+"/"

	roots := filepath.Join(work.dir, "roots.pem")
	work.env = []string{"SSL_CERT_FILE=" + roots}
	trusted, err := cert.EncodeCertificates(secure.Certificate(), r.authority.Leaf)
	if err := errors.Join(err, os.WriteFile(roots, trusted, 0o600)); err != nil {
		return err
	}
	relay, relayErr := work.startRole(ctx, "relay", r.sinkURL)
	tlsRelay, tlsErr := work.startRole(ctx, "relay", r.tlsURL)
	r.relay, r.tlsRelay = caller{URL: "http://" + relay}, caller{URL: "http://" + tlsRelay}
	return errors.Join(relayErr, tlsErr)
}

// sink is a receiver. Its behaviour can change, so that one set of endpoints serves many parts.
type sink struct {
	behaviour                  atomic.Int32
	current                    atomic.Pointer[tally]
	answered, hanging, sockets atomic.Int64
}

func (s *sink) behave(b behaviour) { s.behaviour.Store(int32(b)) }

func (s *sink) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if strings.HasSuffix(req.URL.Path, batchPath) {
		s.takeBatch(req)
		return
	}
	// The sequence number is the payload's first value, so the rest need not be kept.
	head := make([]byte, 384)
	n, _ := io.ReadFull(req.Body, head) // a short body is no fault, and a broken one fails below
	if _, err := io.Copy(io.Discard, req.Body); err != nil {
		return
	}
	switch b := behaviour(s.behaviour.Load()); b {
	case hangs:
		s.hanging.Add(1)
		<-req.Context().Done()
		s.hanging.Add(-1)
		return
	case fails, failsAThird, failsATwentieth:
		if rand.IntN(refusesOneIn[b]) == 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	case answersSlowly:
		time.Sleep(slowAnswer)
	case answers:
	}
	s.answered.Add(1)
	if t := s.current.Load(); t != nil {
		t.arrive(head[:n])
	}
}

func (s *sink) takeBatch(req *http.Request) {
	body := make([]byte, req.ContentLength)
	if _, err := io.ReadFull(req.Body, body); err != nil {
		return
	}
	t := s.current.Load()
	for member := range bytes.SplitSeq(body, []byte(`"payload":`)) {
		t.arrive(member)
	}
}

func (s *sink) countSockets(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.sockets.Add(1)
	case http.StateClosed:
		s.sockets.Add(-1)
	}
}

// tally times the events of one run, whose sequence numbers follow its mark. A time of 0 means never.
type tally struct {
	mark             []byte
	began            time.Time
	sent, arrived    []atomic.Int64
	accepted, unique atomic.Int64
}

// expect starts a run of at most n events.
func (s *sink) expect(n int) *tally {
	t := &tally{
		mark: fmt.Appendf(nil, "%x-", time.Now().UnixNano()), began: time.Now(),
		sent: make([]atomic.Int64, n), arrived: make([]atomic.Int64, n),
	}
	s.current.Store(t)
	return t
}

func (t *tally) now() int64 { return int64(time.Since(t.began)) + 1 }

func (t *tally) arrive(body []byte) {
	if i, ok := t.sequence(body); ok && t.arrived[i].CompareAndSwap(0, t.now()) {
		t.unique.Add(1)
	}
}

// sequence finds the number of one of the run's events in text that holds its payload.
func (t *tally) sequence(text []byte) (int, bool) {
	_, rest, _ := bytes.Cut(text, t.mark)
	digits, _, _ := bytes.Cut(rest, []byte(`"`))
	i, err := strconv.Atoi(string(digits))
	return i, err == nil && i >= 0 && i < len(t.arrived)
}

// result is one run, from the first publish to the last arrival.
type result struct {
	perSecond float64
	// p50 and p99 are milliseconds from publish to arrival. An event that is missing counts with its wait so far.
	p50, p99 float64
	missing  int
}

func (t *tally) result() result {
	var millis []float64
	var res result
	var last int64
	for i := range t.sent {
		sent, arrived := t.sent[i].Load(), t.arrived[i].Load()
		if sent == 0 {
			continue
		}
		if arrived == 0 {
			arrived = t.now()
			res.missing++
		}
		last = max(last, arrived)
		millis = append(millis, float64(arrived-sent)/1e6)
	}
	res.perSecond, res.p50, res.p99 = float64(len(millis))/time.Duration(last).Seconds(), median(millis), percentile(millis, 99)
	return res
}

func median(values []float64) float64 { return percentile(values, 50) }

// percentile takes the nearest rank, and is 0 for no values.
func percentile(values []float64, p int) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[(len(values)*p+99)/100-1]
}

func millisSince(t time.Time) float64 { return time.Since(t).Seconds() * 1000 }

// deliveryRate returns a function that gives the sink's answers a second since now.
func (s *sink) deliveryRate() func() float64 {
	began, before := time.Now(), s.answered.Load()
	return func() float64 { return float64(s.answered.Load()-before) / time.Since(began).Seconds() }
}
