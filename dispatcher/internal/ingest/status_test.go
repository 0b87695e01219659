package ingest

import (
	"context"
	"errors"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/nats.go/jetstream"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/broker"
	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	kubestatus "github.com/entrega-dev/entrega/dispatcher/internal/kube/status"
	"github.com/entrega-dev/entrega/dispatcher/internal/rest"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/publishing"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/testenv"
	"github.com/entrega-dev/entrega/internal/testenv/brokertest"
)

// uncounted is a consumer whose user may not count messages.
type uncounted struct{ broker.Consumer }

func (uncounted) Backlog(context.Context) (int64, error) { return broker.UnknownBacklog, nil }

var _ = Describe("A source's status", Ordered, ContinueOnFailure, func() {
	var (
		plane *testenv.ControlPlane
		q     *brokertest.Queue
		key   client.ObjectKey
		clock *clocktesting.FakeClock
		// published counts the messages that the store has taken, which it does unless storeDown is set.
		published, refused atomic.Int64
		storeDown          atomic.Bool
	)
	BeforeAll(func() {
		plane = must(testenv.Start(entregav1.AddToScheme))
		DeferCleanup(plane.Stop)
	})
	BeforeEach(func() {
		server := must(brokertest.Start(ctx, brokerurl.NATS, brokertest.Options{}))
		DeferCleanup(server.Close)
		q, clock = must(server.NewQueue(ctx, "")), clocktesting.NewFakeClock(time.Now())
		key = client.ObjectKey{Namespace: must(plane.NewNamespace(ctx, "shop")), Name: "in"}
		published.Store(0)
		storeDown.Store(false)
		Expect(plane.Client.Create(ctx, &entregav1.EventSource{
			ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}, Spec: entregav1.EventSourceSpec{URL: q.URL(brokerurl.Source, "")},
		})).To(Succeed())
	})

	start := func() {
		access := sources.Access{Address: must(brokerurl.Parse(q.URL(brokerurl.Source, ""), brokerurl.Source)), Login: q.Login}
		running, stop := context.WithCancel(ctx)
		stopped := make(chan struct{})
		DeferCleanup(func() {
			stop()
			<-stopped
		})
		go func() {
			defer close(stopped)
			Run(running, Options{
				Sources: func() []*sources.Source {
					obj := &entregav1.EventSource{}
					if plane.Client.Get(ctx, key, obj) != nil {
						return nil
					}
					return []*sources.Source{{Object: obj, Access: access}}
				},
				Replicas: func(context.Context) (string, []string, error) { return "a", []string{"a"}, nil },
				Publish: func(_ context.Context, _, _ string, messages []publishing.SourceMessage) (publishing.SourceTotals, error) {
					if storeDown.Load() {
						refused.Add(1)
						return publishing.SourceTotals{}, errors.New("the store is down")
					}
					published.Add(int64(len(messages)))
					return publishing.SourceTotals{Accepted: len(messages)}, nil
				},
				Dialer: egress.NewDialer(egress.Options{Guard: egress.Guard{AllowCIDRs: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, ForSources: true}}),
				WriteStatus: func(ctx context.Context, before, after *entregav1.EventSource) (bool, error) {
					return kubestatus.Patch(ctx, plane.Client, before, after)
				},
				Decode: rest.DecodeMessage, MaxPayloadBytes: 1 << 10, Clock: clock, Logger: logr.Discard(),
			})
		}()
	}
	// shown is the reason and the backlog, as kubectl has them.
	shown := func() (string, error) {
		return plane.Kubectl(ctx, "get", "eventsource", key.Name, "-n", key.Namespace,
			"-o", "jsonpath={.status.conditions[0].reason} backlog={.status.backlog} unknown={.status.backlogUnknown}")
	}
	put := func() {
		GinkgoHelper()
		Expect(q.Put(ctx, brokertest.Message{Body: `{"field":"a","payload":1}`})).To(Succeed())
	}

	It("shows a backlog only while the source is being read", func() {
		Expect(shown()).To(HaveSuffix("backlog= unknown=true"))
		start()
		Eventually(shown).Should(Equal("Ready backlog=0 unknown="))
		Expect(q.Stop()).To(Succeed())
		Eventually(shown).Should(Equal("Unreachable backlog= unknown=true"))
		Expect(q.Start(ctx)).To(Succeed())
		Eventually(shown).Should(Equal("Ready backlog=0 unknown="))
	})

	It("is Ready, and the source is read, while the backlog cannot be counted", func() {
		usual := newConsumers[brokerurl.NATS]
		DeferCleanup(func() { newConsumers[brokerurl.NATS] = usual })
		newConsumers[brokerurl.NATS] = func(ctx context.Context, s *broker.Server, who broker.Subscriber) (broker.Consumer, error) {
			consumer, err := usual(ctx, s, who)
			if err != nil {
				return nil, err
			}
			return uncounted{consumer}, nil
		}
		start()
		Eventually(shown).Should(Equal("Ready backlog= unknown=true"))
		put()
		Eventually(published.Load).Should(BeEquivalentTo(1))
	})

	It("says Stalled while another client holds the backlog, and Ready again with the next event", func() {
		put()
		Expect(q.JetStream(ctx, func(ctx context.Context, js jetstream.JetStream) error {
			other := must(js.CreateConsumer(ctx, q.Name, jetstream.ConsumerConfig{
				Durable: "entrega_" + key.Namespace + "_in", FilterSubject: q.Name, AckPolicy: jetstream.AckExplicitPolicy, AckWait: 10 * time.Second,
			}))
			return errors.Join(must(other.Next()).NakWithDelay(time.Hour), js.Conn().Flush())
		})).To(Succeed())
		start()
		Eventually(shown).Should(Equal("Ready backlog=1 unknown="))
		clock.Step(5 * time.Minute)
		Eventually(shown).Should(Equal("Stalled backlog=1 unknown="))
		put()
		Eventually(shown).Should(HavePrefix("Ready"))
	})

	It("counts a message as waiting until the store has taken it", func() {
		storeDown.Store(true)
		put()
		start()
		Eventually(refused.Load).Should(BeNumerically(">", 1))
		Expect(q.JetStream(ctx, func(ctx context.Context, js jetstream.JetStream) error {
			Expect(must(js.Consumer(ctx, q.Name, "entrega_"+key.Namespace+"_in")).CachedInfo().NumAckPending).To(Equal(1))
			return nil
		})).To(Succeed())
		storeDown.Store(false)
		Eventually(func() (string, error) {
			clock.Step(figuresEvery)
			return shown()
		}).Should(Equal("Ready backlog=0 unknown="))
		Expect(published.Load()).To(BeEquivalentTo(1))
	})
})
