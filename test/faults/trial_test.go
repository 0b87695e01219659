package faults_test

import (
	"context"
	"math/rand/v2"
	"net/http/httptest"
	"regexp"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

// trial is one fault's own namespace, with a publisher, a reader of the feed and receivers.
type trial struct {
	*installation

	ctx       context.Context
	cancel    context.CancelFunc
	random    *rand.Rand
	namespace string
	rest      *restClient
	load      *publisher
	feed      follower
	following sync.WaitGroup
	receivers []*receiver

	// interruptions counts the times that requests in flight may have gone unrecorded.
	interruptions int
	// recovered counts the deliveries that no publish made.
	recovered int
}

func newTrial(on *installation, random *rand.Rand) *trial {
	GinkgoHelper()
	account, err := on.NewAccount(context.Background())
	Expect(err).NotTo(HaveOccurred())
	t := &trial{installation: on, random: random, namespace: account.Namespace, rest: newRESTClient(account.Key, on.Dispatchers)}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.load = newPublisher(t.ctx, t.rest)
	t.following.Go(func() { t.feed.follow(t.ctx, t.rest) })
	return t
}

func (t *trial) close() {
	t.cancel()
	t.load.halt()
	t.following.Wait()
	t.rest.http.CloseIdleConnections()
	for _, r := range t.receivers {
		r.answers.open()
		r.server.Close()
	}
}

func (t *trial) deleteEndpoints() {
	GinkgoHelper()
	Expect(t.DeleteEndpoints(t.ctx, t.namespace)).To(Succeed())
}

type setting func(*entregav1.WebhookEndpointSpec)

func noRetries(spec *entregav1.WebhookEndpointSpec) { spec.Retry.Intervals = []metav1.Duration{} }

func concurrency(limit int32) setting {
	return func(spec *entregav1.WebhookEndpointSpec) { spec.MaxConcurrency = &limit }
}

// addEndpoint makes one that gets every event, retries once and is never disabled.
func (t *trial) addEndpoint(name string, accepts verdict, settings ...setting) *receiver {
	GinkgoHelper()
	r := &receiver{accepts: accepts}
	r.server = httptest.NewServer(r)
	t.receivers = append(t.receivers, r)
	r.endpoint = &entregav1.WebhookEndpoint{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: name},
		Spec: entregav1.WebhookEndpointSpec{
			URL:            r.server.URL,
			Timeout:        &metav1.Duration{Duration: time.Minute},
			Retry:          &entregav1.Retry{Intervals: []metav1.Duration{{Duration: 20 * time.Millisecond}}},
			AutoDisable:    &entregav1.AutoDisable{AfterFailures: new(int32(0))},
			MaxConcurrency: new(int32(8)),
		},
	}
	for _, set := range settings {
		set(&r.endpoint.Spec)
	}
	t.createEndpoint(r.endpoint)
	return r
}

func (t *trial) createEndpoint(endpoint *entregav1.WebhookEndpoint) {
	GinkgoHelper()
	Expect(t.restartDeposedOperator()).To(Succeed())
	Expect(t.CreateEndpoint(t.ctx, endpoint)).To(Succeed())
	for _, replica := range t.Dispatchers {
		Eventually(func() (int, error) {
			status, _, err := t.rest.try(t.ctx, replica, get("/webhook-endpoints/"+endpoint.Status.ID))
			return status, err
		}).Should(Equal(200), "%s should come to know the endpoint", replica.Name)
	}
}

// startLoad publishes to a healthy, a flaky and a failing endpoint, and returns once that is under way.
func (t *trial) startLoad(pause time.Duration) {
	GinkgoHelper()
	t.addEndpoint("healthy", always)
	t.addEndpoint("flaky", mostly)
	t.addEndpoint("failing", never)
	t.load.start(pause)
	t.proceed()
}

// proceed lets the load run to a seeded random moment.
func (t *trial) proceed() {
	GinkgoHelper()
	t.load.advance(20 + t.random.IntN(60))
}

// awaitDeliveries waits until an event that is published from now on has reached each receiver.
func (t *trial) awaitDeliveries(receivers ...*receiver) {
	GinkgoHelper()
	t.load.resumePace()
	last := int(t.load.last.Load())
	for _, r := range receivers {
		Eventually(func() bool {
			arrivals := r.arrivals()
			return len(arrivals) > 0 && arrivals[len(arrivals)-1].number > last
		}).Should(BeTrue(), "%s should get new events", r.endpoint.Name)
	}
}

// awaitRefusal waits for one more publish to get 503.
func (t *trial) awaitRefusal() {
	GinkgoHelper()
	Eventually(t.rest.refusals.Load).Should(BeNumerically(">", t.rest.refusals.Load()), "publishing should get 503")
}

func (t *trial) kill(dispatcher *system.Program) {
	dispatcher.Kill()
	t.load.resumePace()
	t.interruptions++
}

var lostLeases = regexp.MustCompile(`"msg":"Leases changed".*"lost":[1-9]`)

// leaseLosses counts the times that a dispatcher has logged losing leases.
func (t *trial) leaseLosses() (count int) {
	for _, dispatcher := range t.Dispatchers {
		count += len(lostLeases.FindAllString(dispatcher.Logs(), -1))
	}
	return count
}

// current reads a receiver's endpoint from the API server.
func (t *trial) current(r *receiver) (*entregav1.WebhookEndpoint, error) {
	if err := t.restartDeposedOperator(); err != nil {
		return nil, err
	}
	endpoint := &entregav1.WebhookEndpoint{}
	return endpoint, t.Client.Get(t.ctx, client.ObjectKeyFromObject(r.endpoint), endpoint)
}

// corner makes one replica hold the lease of every receiver's endpoint, each with a request in
// flight, while the other replica stands by. supply must see to it that there is something to send.
func (t *trial) corner(supply func(), receivers ...*receiver) (holder, peer *system.Program) {
	GinkgoHelper()
	i := t.random.IntN(2)
	holder, peer = t.Dispatchers[i], t.Dispatchers[1-i]
	Expect(peer.Stop()).To(Succeed())
	hold(supply, receivers...)
	startAgain(peer)
	return holder, peer
}

// hold returns once each receiver is keeping a request waiting.
func hold(supply func(), receivers ...*receiver) {
	GinkgoHelper()
	for _, r := range receivers {
		r.answers.shut()
	}
	supply()
	for _, r := range receivers {
		Eventually(r.held.Load).Should(BeNumerically(">", 0), "%s should get a request", r.endpoint.Name)
	}
}

// theLoad is the supply when the publisher is running.
func theLoad() {}

func release(receivers ...*receiver) {
	for _, r := range receivers {
		r.answers.open()
	}
}

// awaitTakeover expects the requests that a replica had in flight at its end to be sent again in time.
func awaitTakeover(end time.Time, receivers ...*receiver) {
	GinkgoHelper()
	for _, r := range receivers {
		Eventually(r.repeats).WithTimeout(max(time.Until(end.Add(takeover)), 0)).
			Should(BeNumerically(">", 0), "%s should be taken over within %s", r.endpoint.Name, takeover)
	}
}
