package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/telemetry"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func TestService(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Service")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

var (
	ctx = context.Background()
	clk *clocktesting.FakeClock
	svc *Service
)

var _ = BeforeEach(func() {
	clk = clocktesting.NewFakeClock(time.Now())
	svc = New(Options{Telemetry: must(telemetry.New(ctx)), Clock: clk, MaxPayloadBytes: 1 << 20, ConfirmNamespace: func(string) error { return nil }})
})

func begin(namespace string) *Request { return must(svc.Begin(auth.AuthorizedUser("app", namespace))) }

// impatient returns a request that is refused whenever it would have to wait.
func impatient(namespace string) *Request {
	r := begin(namespace)
	r.waited = memoryWaitTimeout
	return r
}

var _ = Describe("A body", func() {
	DescribeTable("is read whole, and its memory given back", func(size int) {
		text := bytes.Repeat([]byte("0123456789"), size/10+1)[:size]
		for _, declared := range []int{size, -1} {
			r := begin("shop")
			got := must(r.ReadBody(ctx, Body{Reader: iotest.DataErrReader(bytes.NewReader(text)), Size: int64(declared), Limit: 3 << 20, Copies: 1}))
			Expect(bytes.Equal(got, text)).To(BeTrue())
			Expect(svc.memory.Used()).To(BeNumerically(">=", size))
			r.End()
			Expect(svc.memory.Used()).To(BeZero())
		}
	}, Entry(nil, 0), Entry(nil, 1), Entry(nil, firstBufferBytes), Entry(nil, smallBodyBytes), Entry(nil, smallBodyBytes+1), Entry(nil, 3<<20))

	DescribeTable("is refused", func(from io.Reader, size int, want string) {
		Expect(begin("shop").ReadBody(ctx, Body{Reader: from, Size: int64(size), Limit: 4, LimitName: "four", Copies: 1})).Error().To(MatchError(ContainSubstring(want)))
	},
		Entry("past the limit, in chunks", strings.NewReader("12345"), -1, "over four"),
		Entry("shorter than declared", strings.NewReader("123"), 4, "truncated"),
		Entry("cut off between chunks", iotest.ErrReader(io.ErrUnexpectedEOF), -1, "truncated"),
	)

	It("holds little until it arrives", func() {
		r := begin("shop")
		Expect(r.ReadBody(ctx, Body{Reader: strings.NewReader("{"), Size: 8 << 20, Limit: 8 << 20, Copies: 1})).Error().To(HaveOccurred())
		Expect(svc.memory.Used()).To(Equal(requestBytes + firstBufferBytes))
	})

	DescribeTable("can always be finished by one of 30 uploaders, who leave room for a small one", func(namespaces int, bystander string) {
		random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
		type upload struct {
			*Request
			size int
		}
		var uploads []upload
		for range 30 {
			uploads = append(uploads, upload{impatient(fmt.Sprint("shop-", random.IntN(namespaces))), 3<<20 + random.IntN(13<<20)})
		}
		for len(uploads) > 0 {
			progressed, left := false, uploads[:0]
			random.Shuffle(len(uploads), func(i, j int) { uploads[i], uploads[j] = uploads[j], uploads[i] })
			for _, u := range uploads {
				// A finished body is released a round later, as if it waited for its commit.
				if u.body.amount == u.size {
					u.End()
					progressed = true
					continue
				}
				next := min(max(2*u.body.amount, firstBufferBytes), u.size)
				progressed = u.grow(ctx, &u.body, forLargeBodies, next, u.size) == nil || progressed
				left = append(left, u)
				Expect(svc.memory.Used()).To(BeNumerically("<=", memoryBytes))
				small := impatient(bystander)
				Expect(small.hold(ctx, &small.body, forSmallBodies, 100_000)).To(Succeed())
				small.End()
			}
			Expect(progressed).To(BeTrue(), "%d half-read bodies wait for each other", len(left))
			uploads = left
		}
	},
		Entry("of their own key", 1, "shop-0"),
		Entry("of another namespace", 3, "other"),
	)
})

var _ = Describe("A page of events", func() {
	const events = 300
	BeforeEach(func() {
		st := store.New(storetest.Open((&storetest.Backends{}).SQLite()), clk)
		DeferCleanup(st.Close)
		Expect(st.Start(ctx, store.Hooks{})).To(Succeed())
		svc.store = st
		batch := make([]webhook.Publication, events)
		for i := range batch {
			batch[i] = webhook.Publication{Field: strconv.Itoa(i), Payload: []byte(`"` + strings.Repeat("x", 10_000) + `"`)}
		}
		must(st.Publish(ctx, "shop", batch))
	})
	feed := EventQuery{Ascending: true, Limit: 1000}

	DescribeTable("ends early, and its cursor misses and repeats nothing", func(interrupt func() error) {
		var fields []string
		pages := 0
		for q, more := feed, true; more; pages++ {
			r, parts := begin("shop"), 0
			end := must(r.Events(ctx, q, func(part []webhook.Event) error {
				if parts++; parts == 2 {
					if err := interrupt(); err != nil {
						return err
					}
				}
				for _, e := range part {
					Expect(e.Field).To(Equal(strconv.Itoa(len(fields))))
					fields = append(fields, e.Field)
				}
				return nil
			}))
			r.End()
			q.Cursor, more = end.NextCursor, end.HasMore
		}
		Expect(fields).To(HaveLen(events))
		Expect(pages).To(BeNumerically(">", 1))
		Expect(svc.memory.Used()).To(BeZero())
	},
		Entry("when its reader is slow", func() error { clk.Step(maxPageTime); return nil }),
		Entry("when a part is not taken", func() error { return errors.New("no room") }),
	)

	It("fits 240 slow readers into one caller's share", func() {
		done := errors.New("the reader has gone")
		var read func(readers int)
		read = func(readers int) {
			r := impatient("shop")
			defer r.End()
			must(r.ReadBody(ctx, Body{}))
			Expect(r.Events(ctx, feed, func([]webhook.Event) error {
				if readers < 240 {
					read(readers + 1)
				}
				return done
			})).Error().To(MatchError(done))
		}
		read(1)
	})

	It("has room for the largest payload, which stays charged while its handler keeps copies", func() {
		must(svc.store.Publish(ctx, "large", []webhook.Publication{{Field: "e", Payload: bytes.Repeat([]byte("1"), 16<<20)}}))
		r := impatient("large")
		Expect(r.Keep(ctx, 1)).To(Succeed())
		must(r.ReadBody(ctx, Body{}))
		must(r.Events(ctx, feed, func(part []webhook.Event) error { return r.Keep(ctx, 3*EventBytes(&part[0])) }))
		Expect(svc.memory.Used()).To(Equal(maxChargeBytes))
		r.End()
		Expect(svc.memory.Used()).To(BeZero())
	})

	It("is only ever of the caller's own namespace", func() {
		q := EventQuery{Scope: webhook.Scope{Namespace: "shop"}, Limit: 1}
		found := map[string]int{}
		for _, namespace := range []string{"other", ""} {
			must(begin(namespace).Events(ctx, q, func(part []webhook.Event) error { found[namespace] += len(part); return nil }))
		}
		Expect(found).To(Equal(map[string]int{"": 1}))
	})
})

var _ = It("checks the caller's scope in every use case", func() {
	r, ref := &Request{s: svc}, ByID("whe_1")
	last := func(results ...any) error { return results[len(results)-1].(error) }
	Expect([]error{
		last(r.Publish(ctx, webhook.Publication{})), last(r.PublishBatch(ctx, nil)), r.Check(ctx, webhook.Publication{}),
		last(r.Event(ctx, webhook.Scope{}, "")), last(r.Events(ctx, EventQuery{}, nil)), r.EraseEvent(ctx, ""), r.EraseTenant(ctx, ""),
		last(r.Delivery(ctx, webhook.Scope{}, "")), last(r.Deliveries(ctx, DeliveryQuery{}, nil)), last(r.Attempts(ctx, AttemptQuery{}, nil)),
		last(r.Redeliver(ctx, "")), last(r.Recover(ctx, ref, Recovery{})), last(r.Test(ctx, ref, "")), last(r.Report(ctx, ref)),
		last(r.Endpoint(ctx, ref)), last(r.Endpoints(ctx, EndpointQuery{}, nil)), last(r.CreateEndpoint(ctx, NewEndpoint{})),
		last(r.ChangeEndpoint(ctx, ref, Change{})), last(r.RotateSecret(ctx, ref, Rotation{})), last(r.Secret(ctx, ref)), r.DeleteEndpoint(ctx, ref),
	}).To(HaveEach(MatchError(ContainSubstring("lacks the scope"))))
})
