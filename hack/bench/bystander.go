package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/hack/internal/apicall"
)

const (
	bystanderTenant = "bystander"
	// lateAfter is how long after its last publish a bystander calls the missing events undelivered.
	lateAfter = 3 * time.Second
)

// bystander is a light user with a healthy endpoint and a key of its own.
type bystander struct {
	Name   string
	Caller caller
}

// plan is what the bystanders do in one run.
type plan struct {
	Bystanders      []bystander
	Size, PerSecond int
	// Reads adds a list to each publish.
	Reads bool
}

// experience is what one bystander saw. Its times are milliseconds.
type experience struct {
	Published, Refused, Undelivered int
	P99, ReadP99                    float64
	FirstError                      string
}

// bystanders publish and receive in a process of their own, at address.
type bystanders struct {
	all     []bystander
	address string
}

func (b *bystanders) start(ctx context.Context, work *workspace, in *installation) error {
	other, err := in.sys.NewNamespace(ctx, "other")
	if err != nil {
		return err
	}
	if b.address, err = work.startRole(ctx, "bystanders"); err != nil {
		return err
	}
	for i, user := range []struct{ name, namespace string }{{"Other namespace", other}, {"Other tenant", in.namespace}} {
		api, err := in.newKey(ctx, user.namespace, "")
		err = errors.Join(err, in.sys.CreateEndpoint(ctx, &entregav1.WebhookEndpoint{
			ObjectMeta: metav1.ObjectMeta{Namespace: user.namespace, Name: bystanderTenant},
			Spec:       spec{URL: fmt.Sprintf("http://%s/sink/%d", b.address, i), Tenant: bystanderTenant},
		}))
		if err != nil {
			return err
		}
		b.all = append(b.all, bystander{user.name, api})
	}
	return nil
}

// warm has each bystander send an event that is not measured.
func (b *bystanders) warm(ctx context.Context) error {
	_, err := b.watch(ctx, plan{PerSecond: 1}, func() error { return nil })
	return err
}

// watch has the bystanders publish for as long as during takes.
func (b *bystanders) watch(ctx context.Context, p plan, during func() error) ([]experience, error) {
	p.Bystanders = b.all
	body, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	control := caller{URL: "http://" + b.address}
	if err := control.Post(ctx, "/start", body); err != nil {
		return nil, err
	}
	duringErr := during()
	reply, err := control.Read(ctx, http.MethodPost, "/stop", nil)
	if err := errors.Join(duringErr, err); err != nil {
		return nil, err
	}
	var seen []experience
	return seen, json.Unmarshal(reply, &seen)
}

// serveBystanders publishes and receives for both bystanders, between a POST /start and a POST /stop.
func serveBystanders(address string) error {
	var (
		mux     = http.NewServeMux()
		sinks   [2]sink
		mu      sync.Mutex
		running sync.WaitGroup
		stop    chan struct{}
		seen    [len(sinks)]experience
	)
	for i := range sinks {
		mux.Handle("/sink/"+strconv.Itoa(i), &sinks[i])
	}
	mux.HandleFunc("POST /start", func(w http.ResponseWriter, req *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var p plan
		if err := json.NewDecoder(req.Body).Decode(&p); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		apicall.Client.CloseIdleConnections()
		stop = make(chan struct{})
		for i, b := range p.Bystanders {
			running.Go(func() { seen[i] = p.follow(b.Caller, &sinks[i], stop) })
		}
	})
	mux.HandleFunc("POST /stop", func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		close(stop)
		running.Wait()
		if err := json.NewEncoder(w).Encode(seen); err != nil {
			log.Print(err)
		}
	})
	return http.ListenAndServe(address, mux)
}

// follow publishes on a schedule until stop, and never waits for one answer before the next request.
func (p *plan) follow(c caller, s *sink, stop <-chan struct{}) experience {
	l := load{events: 600 * p.PerSecond, route: to(orderField, bystanderTenant), size: p.Size}
	t := s.expect(l.events)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var (
		mu       sync.Mutex
		seen     experience
		reads    []float64
		requests sync.WaitGroup
	)
	refused := func(err error) {
		mu.Lock()
		defer mu.Unlock()
		seen.Refused++
		seen.FirstError = cmp.Or(seen.FirstError, err.Error())
	}
	ticker := time.NewTicker(time.Second / time.Duration(p.PerSecond))
	defer ticker.Stop()
	for stopped := false; !stopped && seen.Published < l.events; seen.Published++ {
		i := seen.Published
		requests.Go(func() {
			t.sent[i].Store(t.now())
			if err := l.send(ctx, c, t.mark, i); err != nil {
				t.sent[i].Store(0)
				refused(err)
			}
		})
		if p.Reads && i%5 == 0 {
			requests.Go(func() {
				began := time.Now()
				if err := c.Get(ctx, deliveriesPath+"limit=10&tenant="+bystanderTenant); err != nil {
					refused(err)
				}
				mu.Lock()
				defer mu.Unlock()
				reads = append(reads, millisSince(began))
			})
		}
		select {
		case <-stop:
			stopped = true
		case <-ticker.C:
		}
	}
	// A request that is still unanswered after twice the time for a 503 counts as refused.
	defer time.AfterFunc(10*time.Second, cancel).Stop()
	requests.Wait()
	res := t.result()
	for began := time.Now(); res.missing > 0 && time.Since(began) < lateAfter; res = t.result() {
		time.Sleep(20 * time.Millisecond)
	}
	seen.Undelivered, seen.P99, seen.ReadP99 = res.missing, res.p99, percentile(reads, 99)
	return seen
}
