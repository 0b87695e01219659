package faults_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

// arrival is a request as its receiver saw it.
type arrival struct {
	attempt

	eventID string
	// number is that of the published event, or 0 if the body is not its payload.
	number int
	// second is the sender's own timestamp.
	second   string
	accepted bool
}

// lostNumber marks the events that a failover is about to lose. No record will be left to compare their requests with.
const lostNumber = -1

type attempt struct {
	deliveryID string
	ordinal    int
}

// verdict says whether a receiver accepts a request.
type verdict func(arrival) bool

func always(arrival) bool { return true }
func never(arrival) bool  { return false }

// mostly fails the first attempt of every fifth event.
func mostly(a arrival) bool { return a.number%5 != 0 || a.ordinal > 1 }

// receiver is the server behind one endpoint.
type receiver struct {
	server   *httptest.Server
	endpoint *entregav1.WebhookEndpoint
	accepts  verdict
	// While answers is shut, requests stay in flight and held counts them.
	answers gate
	held    atomic.Int64

	mu             sync.Mutex
	log            []arrival
	inFlight, peak int
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		// Its sender has died.
		return
	}
	a := arrival{eventID: req.Header.Get("Webhook-Id"), number: numberOf(body), second: req.Header.Get("Webhook-Timestamp")}
	a.deliveryID = req.Header.Get("X-Joinotify-Delivery")
	a.ordinal, _ = strconv.Atoi(req.Header.Get("X-Joinotify-Attempt"))
	a.accepted = r.accepts(a)

	r.mu.Lock()
	if a.number != lostNumber {
		r.log = append(r.log, a)
	}
	r.inFlight++
	r.peak = max(r.peak, r.inFlight)
	r.mu.Unlock()

	var held int64
	r.answers.pass(req.Context(), func() { held = 1; r.held.Add(1) })
	r.held.Add(-held)
	// A fault should find some requests in flight.
	time.Sleep(3 * time.Millisecond)

	r.mu.Lock()
	r.inFlight--
	r.mu.Unlock()
	if !a.accepted {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func numberOf(body []byte) int {
	var fields struct {
		Number  int    `json:"number"`
		Padding string `json:"padding"`
	}
	if json.Unmarshal(body, &fields) != nil || string(body) != payload(fields.Number, len(fields.Padding)) {
		return 0
	}
	return fields.Number
}

func (r *receiver) arrivals() []arrival {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.log)
}

func (r *receiver) mostAtOnce() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.peak
}

func (r *receiver) forgetPeak() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.peak = r.inFlight
}

// repeats counts the requests that were an earlier one over again, which a retry is not.
func (r *receiver) repeats() int {
	arrivals, distinct := r.arrivals(), map[attempt]bool{}
	for _, a := range arrivals {
		distinct[a.attempt] = true
	}
	return len(arrivals) - len(distinct)
}

// slots is the most requests that the endpoint may have in flight.
func (r *receiver) slots() int {
	if r.endpoint.Spec.Ordered {
		return 1
	}
	return int(*r.endpoint.Spec.MaxConcurrency)
}
