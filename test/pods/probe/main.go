// Command probe is the receiver and the publisher inside the cluster. The test calls it through the API server's proxy.
// Without an argument it only waits, as a pod's sandbox must.
package main

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// tally is what GET /tally answers.
type tally struct {
	// Arrived has the ids of the events that came with a good signature, and Accepted those that Entrega answered with.
	Arrived, Accepted map[string]bool
	Forged            int
	Refusals          []string
}

type probe struct {
	mu sync.Mutex
	tally
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if len(os.Args) > 1 {
		p := &probe{tally: tally{Arrived: map[string]bool{}, Accepted: map[string]bool{}}}
		http.HandleFunc("POST /hook", p.receive)
		http.HandleFunc("POST /unverified", func(http.ResponseWriter, *http.Request) {})
		http.HandleFunc("GET /publish", p.publish)
		http.HandleFunc("GET /tally", func(w http.ResponseWriter, _ *http.Request) {
			p.note(func() { _ = json.NewEncoder(w).Encode(p.tally) })
		})
		go func() { log.Fatal(http.ListenAndServe(":8080", nil)) }()
		go func() { log.Fatal(http.ListenAndServeTLS(":8443", "/secret/tls.crt", "/secret/tls.key", nil)) }()
	}
	<-ctx.Done()
}

func (p *probe) note(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *probe) receive(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return
	}
	verifier, err := standardwebhooks.NewWebhook(os.Getenv("SIGNING_SECRET"))
	if err != nil || verifier.Verify(body, req.Header) != nil {
		p.note(func() { p.Forged++ })
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	p.note(func() { p.Arrived[req.Header.Get("Webhook-Id")] = true })
}

// publish sends count events, about ten a second. Each has a connection of its own, and none is tried twice.
func (p *probe) publish(_ http.ResponseWriter, req *http.Request) {
	count, _ := strconv.Atoi(req.FormValue("count"))
	for range count {
		id, refusal := publishOne(req.Context())
		p.note(func() {
			if refusal == "" {
				p.Accepted[id] = true
			} else {
				p.Refusals = append(p.Refusals, refusal)
			}
		})
		time.Sleep(100 * time.Millisecond)
	}
}

func publishOne(ctx context.Context) (id, refusal string) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://entrega.entrega-system:8080/events", strings.NewReader(`{"field":"tick","payload":{}}`))
	if err != nil {
		return "", err.Error()
	}
	req.Close, req.Header = true, http.Header{"Authorization": {"Bearer " + os.Getenv("KEY")}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err.Error()
	}
	defer resp.Body.Close()
	var reply struct{ Data struct{ ID string } }
	if json.NewDecoder(resp.Body).Decode(&reply) != nil || resp.StatusCode != http.StatusAccepted {
		return "", resp.Status
	}
	return reply.Data.ID, ""
}
