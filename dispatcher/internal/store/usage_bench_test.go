package store_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/usage"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/testenv/pgtest"
)

// BenchmarkUsage times reading one tenant's month, in which each of 200 tenants has published in every hour.
func BenchmarkUsage(b *testing.B) {
	const days, tenants = 30, 200
	RegisterTestingT(b)
	server, err := pgtest.New(ctx)
	Expect(err).NotTo(HaveOccurred())
	defer server.Close()
	url, err := server.NewDatabase(ctx)
	Expect(err).NotTo(HaveOccurred())
	events := make([]webhook.Publication, tenants)
	for i := range events {
		events[i] = webhook.Publication{Field: "a", Tenant: fmt.Sprint("t", i), Payload: []byte(`{}`)}
	}
	for _, db := range [][2]string{{"sqlite", filepath.Join(b.TempDir(), "entrega.db")}, {"postgres", url}} {
		clock := clocktesting.NewFakeClock(start.Truncate(24 * time.Hour))
		s := store.New(storetest.Open(db[1]), clock)
		Expect(s.Start(ctx, store.Hooks{})).To(Succeed())
		for range days {
			for range 24 {
				Expect(s.Publisher.Publish(ctx, "shop", events)).To(HaveLen(tenants))
				clock.Step(time.Hour)
			}
			Expect(s.Meter.RollUp(ctx)).To(Succeed())
		}
		for _, c := range []struct {
			name     string
			interval usage.Interval
			want     int
		}{{"hours", usage.Hourly, 24 * days}, {"days", usage.Daily, days}} {
			b.Run(db[0]+"/"+c.name, func(b *testing.B) {
				for b.Loop() {
					page, err := s.Meter.Usage(ctx, usage.Query{Scope: shop, Tenant: "t7", Interval: c.interval, Limit: 1000})
					if err != nil || len(page.Items) != c.want {
						b.Fatalf("got %d buckets, want %d; error: %v", len(page.Items), c.want, err)
					}
				}
			})
		}
		Expect(s.Close()).To(Succeed())
	}
}
