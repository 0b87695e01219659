package store_test

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/url"
	"runtime"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/postgres"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const year = 365 * 24 * time.Hour

var _ = backends.Describe("A store", func(empty func() string) {
	var r *replica
	var crm *webhook.Endpoint
	BeforeEach(func() { r, crm = open(empty()), newEndpoint("crm") })

	fields := func(p store.Period) (fields []string) {
		GinkgoHelper()
		page, err := r.History.Events(ctx, history.EventQuery{Scope: shop, Period: p, Ascending: true, Limit: 10})
		Expect(err).NotTo(HaveOccurred())
		for _, e := range page.Items {
			fields = append(fields, e.Field)
		}
		return fields
	}
	publishAt := func(since time.Duration, field string, to ...*webhook.Endpoint) webhook.Receipt {
		GinkgoHelper()
		r.clock.SetTime(start.Add(since))
		return r.publish(event(field, to...))
	}

	It("recovers its time filters and retention from one commit under a clock a year ahead", func() {
		publishAt(0, "before")
		publishAt(year, "ahead")
		Expect(publishAt(time.Hour, "after").CreatedAt).To(Equal(start.Add(time.Hour)))
		publishAt(2*time.Hour, "last")
		Expect(fields(store.Period{Since: start.Add(time.Minute), Until: start.Add(2 * time.Hour)})).To(Equal([]string{"after"}))
		Expect(fields(store.Period{Since: start.Add(2 * time.Hour)})).To(Equal([]string{"ahead", "last"}))
		r.retain(start.Add(time.Minute))
		Expect(fields(store.Period{})).To(Equal([]string{"ahead", "after", "last"}))
		r.retain(start.Add(90 * time.Minute))
		Expect(fields(store.Period{})).To(Equal([]string{"last"}))
	})

	It("does not expire what it accepted under a clock a year behind", func() {
		publishAt(0, "before")
		id := publishAt(-year, "behind", crm).DeliveryIDs[0]
		publishAt(time.Hour, "after")
		r.retain(start.Add(-time.Hour))
		Expect(r.delivery(id).Status).To(Equal(webhook.Pending))
	})

	It("has a filter that failed judge the event again when it is recovered or redelivered", func() {
		p := event("messages", crm)
		p.Targets[0].Error = "Filter evaluation failed: no such key: amount"
		id := r.publish(p).DeliveryIDs[0]
		recovered, err := r.Copier.Recover(ctx, queue.Recovery{Endpoint: crm, Limit: 10})
		Expect(recovered.Created, err).To(Equal(1))
		Expect(r.Copier.Redeliver(ctx, shop, id, crm.EndpointLifecycle)).Error().NotTo(HaveOccurred())
		tickets, err := r.Queue.Waiting(ctx, crm.ID, queue.InOrder, 0, 10)
		Expect(tickets, err).To(HaveLen(2))
		Expect(r.Queue.Jobs(ctx, []int64{tickets[0].Position, tickets[1].Position})).To(And(HaveLen(2), HaveEach(HaveField("FilterPending", true))))
	})

	It("does not show a tenant, in its feed's cursor, how much the others have published", func() {
		const others = 321
		var raw [2][]byte
		for i := range raw {
			r.publishMany(others, event("others"))
			page, err := r.History.Events(ctx, history.EventQuery{Scope: webhook.Scope{Namespace: "shop", Tenant: "acme"}, Ascending: true, Limit: 1})
			Expect(err).NotTo(HaveOccurred())
			raw[i], err = base64.RawURLEncoding.DecodeString(page.NextCursor)
			Expect(err).NotTo(HaveOccurred())
		}
		for at := range len(raw[0]) - 7 {
			Expect(binary.BigEndian.Uint64(raw[1][at:]) - binary.BigEndian.Uint64(raw[0][at:])).NotTo(BeEquivalentTo(others))
		}
	})

	It("tells a new reader that retention has removed, ahead of it, an old event that it had kept", func() {
		kept := r.publishMany(2, event("kept", crm))
		r.publish(event("goes"))
		publishAt(time.Hour, "young")
		for _, receipt := range kept {
			r.answer(crm, receipt.DeliveryIDs[0], 200)
			r.clock.Step(-time.Minute)
		}
		r.clock.SetTime(start.Add(time.Hour))
		r.retain(start.Add(time.Second))
		q := history.EventQuery{Scope: shop, Ascending: true, Limit: 1}
		page, err := r.History.Events(ctx, q)
		Expect(page.Items, err).To(ConsistOf(HaveField("ID", kept[0].EventID)))

		r.retain(start.Add(time.Hour - time.Second))
		Expect(fields(store.Period{})).To(Equal([]string{"kept", "young"}))
		q.Cursor = page.NextCursor
		Expect(r.History.Events(ctx, q)).Error().To(refusal(webhook.Gone))
	})

	It("refuses tiny events that reuse the keys of large ones, without loading those", func() {
		const events, size = 16, 1 << 20
		var tiny []webhook.Publication
		for i := range events {
			r.publish(keyed(fmt.Sprint(i), string(make([]byte, size))))
			tiny = append(tiny, keyed(fmt.Sprint(i), "1"))
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		Expect(r.Publisher.Publish(ctx, "shop", tiny)).Error().To(refusal(webhook.Conflict))
		runtime.ReadMemStats(&after)
		Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", events*size/2))
	})
})

// countSends returns a URL that leads to a PostgreSQL server through a proxy, which counts each time
// that the server's answer is followed by more from the client.
func countSends(address string, turns *atomic.Int64) string {
	GinkgoHelper()
	parsed, err := url.Parse(address)
	Expect(err).NotTo(HaveOccurred())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(listener.Close)
	upstream := parsed.Host
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", upstream)
			if err != nil {
				client.Close()
				continue
			}
			var answered atomic.Bool
			relay := func(to, from net.Conn, seen writerFunc) {
				_, _ = io.Copy(io.MultiWriter(seen, to), from)
				to.Close()
			}
			go relay(client, server, func() { answered.Store(true) })
			go relay(server, client, func() {
				if answered.Swap(false) {
					turns.Add(1)
				}
			})
		}
	}()
	parsed.Host = listener.Addr().String()
	return parsed.String()
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

var _ = Describe("A store on PostgreSQL", func() {
	It("needs no round trip for each tenant of a keyed batch", func() {
		var turns atomic.Int64
		r := open(countSends(backends.Postgres(), &turns))
		events := make([]webhook.Publication, 500)
		for i := range events {
			ep := newEndpoint(fmt.Sprint(i))
			ep.Tenant = ep.Name
			events[i] = keyed("k", "1", ep)
		}
		before := turns.Load()
		Expect(r.Publisher.Publish(ctx, "shop", events)).To(HaveLen(500))
		Expect(turns.Load() - before).To(BeNumerically("<", 100))
	})

	It("says how to share a database that has a table of the same name", func() {
		address := backends.Postgres()
		execute(address, `CREATE TABLE sessions (id integer); CREATE SCHEMA webhooks`)
		Expect(postgres.Open(ctx, address)).Error().To(MatchError(And(ContainSubstring("sessions"), ContainSubstring("search_path"))))
		open(address + "&search_path=webhooks").deliver(newEndpoint("crm"))
	})
})
