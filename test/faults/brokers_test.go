package faults_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/testenv/brokertest"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
)

var _ = define("kills, restarts, partitions and a failover between every kind of source and of destination", func(t *trial) {
	servers := map[brokerurl.Kind]*linkedServer{}
	for _, kind := range []brokerurl.Kind{brokerurl.Postgres, brokerurl.Kafka, brokerurl.NATS, brokerurl.AMQP, brokerurl.SQS, brokerurl.S3} {
		servers[kind] = t.startServer(kind)
		defer servers[kind].close()
	}
	all := pipelines{t.addPipeline(servers[brokerurl.Postgres], servers[brokerurl.S3])}
	for _, kind := range []brokerurl.Kind{brokerurl.Kafka, brokerurl.NATS, brokerurl.AMQP, brokerurl.SQS} {
		all = append(all, t.addPipeline(servers[kind], servers[kind]))
	}
	batches := &batchReceiver{bodies: map[string]string{}}
	batchServer := httptest.NewServer(batches)
	defer batchServer.Close()
	t.addPatientEndpoint("batches", entregav1.WebhookEndpointSpec{URL: batchServer.URL, Batch: &entregav1.Batch{}})
	for _, p := range all {
		t.addSource(p)
	}
	all.feed(t)
	all.awaitDelivered(t)

	By("killing each replica as it reads")
	for _, dispatcher := range t.Dispatchers {
		var feeding sync.WaitGroup
		feeding.Go(func() {
			defer GinkgoRecover()
			all.feed(t)
		})
		Eventually(batches.count).Should(BeNumerically(">", batches.count()))
		t.kill(dispatcher)
		feeding.Wait()
		startAgain(dispatcher)
	}

	By("restarting each server that keeps its messages")
	all.feed(t)
	for kind, s := range servers {
		if kind != brokerurl.SQS {
			Expect(s.Stop()).To(Succeed())
			Expect(s.Start(t.ctx)).To(Succeed())
		}
	}

	By("cutting every server off")
	all.feed(t)
	for _, s := range servers {
		s.link.cut()
	}
	all.feed(t)
	Eventually(func() ([]entregav1.EventSource, error) {
		var list entregav1.EventSourceList
		err := t.Client.List(t.ctx, &list, client.InNamespace(t.namespace))
		return list.Items, err
	}).Should(HaveEach(HaveField("Status.Conditions", ConsistOf(HaveField("Reason", "Unreachable")))))
	for kind, s := range servers {
		if kind != brokerurl.Postgres {
			s.link.mend()
		}
	}

	By("failing the outbox over to a standby that lacks the last deletes")
	outbox := servers[brokerurl.Postgres]
	Expect(outbox.FailOver(t.ctx, func() {
		outbox.link.mend()
		Eventually(all[0].in.Messages).WithArguments(t.ctx).Should(BeEmpty())
	})).To(Succeed())
	Expect(all[0].in.Messages(t.ctx)).NotTo(BeEmpty())
	outbox.link.leadTo(outbox.Address)
	all.feed(t)
	all.awaitDelivered(t)
	Eventually(all[0].in.Messages).WithArguments(t.ctx).Should(BeEmpty())
	t.awaitNothingPending()

	var want []int
	for _, p := range all {
		want = append(want, p.numbers...)
	}
	slices.Sort(want)
	events, err := list[event](t.ctx, t.rest, feedPath)
	Expect(err).NotTo(HaveOccurred())
	var stored []int
	for _, e := range events {
		stored = append(stored, e.Payload.Number)
	}
	Expect(slices.Sorted(slices.Values(stored))).To(Equal(want), "each message should become exactly one event")
	Expect(batches.members()).To(Equal(want), "each event should be in exactly one batch")
	Expect(t.Client.DeleteAllOf(t.ctx, &entregav1.EventSource{}, client.InNamespace(t.namespace))).To(Succeed())
}, brokers)

// linkedServer is one that Entrega reaches only through a link.
type linkedServer struct {
	*brokertest.Server

	link *link
	host string
}

func (t *trial) startServer(kind brokerurl.Kind) *linkedServer {
	GinkgoHelper()
	host, err := proc.FreeAddress()
	Expect(err).NotTo(HaveOccurred())
	s := &linkedServer{host: host}
	s.Server, err = brokertest.Start(t.ctx, kind, brokertest.Options{Advertised: host})
	Expect(err).NotTo(HaveOccurred())
	s.link, err = newLink(host, s.Address)
	Expect(err).NotTo(HaveOccurred())
	Expect(t.Client.Create(t.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: string(kind), Labels: map[string]string{"entrega.dev/use": "endpoint"}},
		StringData: s.Credentials(),
	})).To(Succeed())
	return s
}

func (s *linkedServer) close() {
	Expect(s.link.close()).To(Succeed())
	Expect(s.Close()).To(Succeed())
}

// pipeline is a source whose events, named after its kind, go to one destination.
type pipeline struct {
	in, out   *brokertest.Queue
	sourceURL string
	// numbers are those of the messages that the source's server has accepted.
	numbers []int
}

type pipelines []*pipeline

func fieldOf(source brokerurl.Kind) string { return "from." + string(source) }

func (t *trial) addPipeline(from, to *linkedServer) *pipeline {
	GinkgoHelper()
	in, err := from.NewQueue(t.ctx, "")
	Expect(err).NotTo(HaveOccurred())
	out, err := to.NewQueue(t.ctx, "")
	Expect(err).NotTo(HaveOccurred())
	t.addPatientEndpoint(string(to.Kind), entregav1.WebhookEndpointSpec{
		URL: out.URL(brokerurl.Destination, to.host), CredentialsSecretName: string(to.Kind), Events: []string{fieldOf(from.Kind)},
	})
	return &pipeline{in: in, out: out, sourceURL: in.URL(brokerurl.Source, from.host)}
}

// addPatientEndpoint makes one whose retries outlast any fault.
func (t *trial) addPatientEndpoint(name string, spec entregav1.WebhookEndpointSpec) {
	GinkgoHelper()
	spec.Timeout, spec.AutoDisable = &metav1.Duration{Duration: 10 * time.Second}, &entregav1.AutoDisable{AfterFailures: new(int32(0))}
	spec.Retry = &entregav1.Retry{}
	for i := range 20 {
		spec.Retry.Intervals = append(spec.Retry.Intervals, metav1.Duration{Duration: time.Duration(1+i) * time.Second})
	}
	t.createEndpoint(&entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: name}, Spec: spec})
}

func (t *trial) addSource(p *pipeline) {
	GinkgoHelper()
	Expect(t.Client.Create(t.ctx, &entregav1.EventSource{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: string(p.in.Kind)},
		Spec:       entregav1.EventSourceSpec{URL: p.sourceURL, CredentialsSecretName: string(p.in.Kind)},
	})).To(Succeed())
}

// feed gives each source a seeded number of messages, a few at a time. None has an idempotency key of its own.
func (all pipelines) feed(t *trial) {
	GinkgoHelper()
	for range 4 {
		for _, p := range all {
			var messages []brokertest.Message
			for range 3 + t.random.IntN(6) {
				number := int(t.load.last.Add(1))
				m := brokertest.Message{ID: strconv.Itoa(number), Body: fmt.Sprintf(`{"field":%q,"payload":%s}`, fieldOf(p.in.Kind), payload(number, 8))}
				if p.in.Kind == brokerurl.Postgres {
					m.Body, m.Headers = payload(number, 8), map[string]string{"field": fieldOf(p.in.Kind)}
				}
				messages, p.numbers = append(messages, m), append(p.numbers, number)
			}
			Expect(p.in.Put(t.ctx, messages...)).To(Succeed())
		}
	}
}

func (all pipelines) awaitDelivered(t *trial) {
	GinkgoHelper()
	for _, p := range all {
		Eventually(func() (numbers []int, err error) {
			messages, err := p.out.Messages(t.ctx)
			for _, m := range messages {
				numbers = append(numbers, numberOf([]byte(m.Body)))
			}
			slices.Sort(numbers)
			return slices.Compact(numbers), err
		}).WithPolling(time.Second).Should(Equal(p.numbers), "from %s to %s", p.in.Kind, p.out.Kind)
	}
}

// batchReceiver fails the first attempt of each batch.
type batchReceiver struct {
	mu sync.Mutex
	// bodies has each batch by its id, or all of its bodies joined if they differed.
	bodies map[string]string
}

func (r *batchReceiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if id := req.Header.Get("Webhook-Id"); r.bodies[id] != string(body) {
		r.bodies[id] += string(body)
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func (r *batchReceiver) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.bodies)
}

func (r *batchReceiver) members() (numbers []int) {
	GinkgoHelper()
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, body := range r.bodies {
		var batch struct{ Data []event }
		Expect(json.Unmarshal([]byte(body), &batch)).To(Succeed(), "%s should have one body", id)
		for _, member := range batch.Data {
			numbers = append(numbers, member.Payload.Number)
		}
	}
	slices.Sort(numbers)
	return numbers
}
