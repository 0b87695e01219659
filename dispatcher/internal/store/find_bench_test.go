package store_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/testenv/pgtest"
)

var benchmarkEvents = flag.Int("events", 1_000_000, "how many events BenchmarkFind stores")

// fillForFinding gives every other event to one large tenant, and the rest to 100 small ones. Only the
// large one has the field "even", and only the small ones the tag "odd".
func fillForFinding(s *store.Store) {
	endpoints := make([]*webhook.Endpoint, 200)
	for i := range endpoints {
		endpoints[i] = newEndpoint(fmt.Sprint("t", i%2*i))
		endpoints[i].Tenant = endpoints[i].Name
	}
	for first := 0; first < *benchmarkEvents; first += 500 {
		events := make([]webhook.Publication, 500)
		for i := range events {
			n := first + i
			parity := []string{"even", "odd"}[n%2]
			events[i] = tagged(event(parity, endpoints[n%200]), fmt.Sprint("order:", n), parity)
			events[i].IdempotencyKey, events[i].Payload = fmt.Sprint("key-", n), fmt.Appendf(nil, `{"id":%d,"note":"%0900d"}`, n, 0)
		}
		Expect(s.Publisher.Publish(ctx, "shop", events)).To(HaveLen(500))
		Expect(s.Expander.CatchUp(ctx)).To(Succeed())
	}
}

// BenchmarkFind times a page of events for single filters, and for pairs that have much to read and nothing in common.
func BenchmarkFind(b *testing.B) {
	RegisterTestingT(b)
	server, err := pgtest.New(ctx)
	Expect(err).NotTo(HaveOccurred())
	defer server.Close()
	url, err := server.NewDatabase(ctx)
	Expect(err).NotTo(HaveOccurred())
	for _, db := range [][2]string{{"sqlite", filepath.Join(b.TempDir(), "entrega.db")}, {"postgres", url}} {
		s := store.New(storetest.Open(db[1]), clock.RealClock{})
		Expect(s.Start(ctx, store.Hooks{})).To(Succeed())
		fillForFinding(s)
		for _, c := range []struct {
			name  string
			query history.EventQuery
			want  int
		}{
			{"tag", history.EventQuery{Tag: "order:7"}, 1},
			{"tag+tenant", history.EventQuery{Tag: "order:8", Tenant: "t0"}, 1},
			{"key", history.EventQuery{IdempotencyKey: "key-7"}, 1},
			{"endpoint", history.EventQuery{EndpointID: "whe_t7"}, 50},
			{"common_tag", history.EventQuery{Tag: "odd"}, 50},
			{"common_tag+tenant", history.EventQuery{Tag: "odd", Tenant: "t0"}, 0},
			{"common_tag+field", history.EventQuery{Tag: "odd", Field: "even"}, 0},
			{"endpoint+field", history.EventQuery{EndpointID: "whe_t7", Field: "even"}, 0},
			{"tenant+text", history.EventQuery{Tenant: "t7", Text: `"ID": 7,`}, 1},
		} {
			b.Run(db[0]+"/"+c.name, func(b *testing.B) {
				c.query.Scope, c.query.Limit = shop, 50
				for b.Loop() {
					if page, err := s.History.Events(ctx, c.query); err != nil || len(page.Items) != c.want {
						b.Fatalf("got %d events, want %d; error: %v", len(page.Items), c.want, err)
					}
				}
			})
		}
		Expect(s.Close()).To(Succeed())
	}
}
