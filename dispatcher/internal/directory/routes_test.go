package directory

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

var _ = ginkgo.It("finds the same subscribers while tenants grow past an index of routes and shrink again", func() {
	random := rand.New(rand.NewPCG(uint64(ginkgo.GinkgoRandomSeed()), 0))
	patterns, tenants := []string{"*", "order.*", "order.paid", "order.paid.*", "user.made"}, []string{"", "acme"}
	d, latest := New(nil), map[string]*Entry{}
	for step := range 2000 {
		name := fmt.Sprint(random.IntN(4 * maxScanned))
		previous := latest[name]
		if previous != nil && random.IntN(2) == 0 {
			d.Remove(previous)
			delete(latest, name)
		} else {
			e := &Entry{Arrival: int64(step)}
			e.Namespace, e.Name, e.ID, e.Tenant = "shop", name, name, tenants[random.IntN(2)]
			e.Events = []string{patterns[random.IntN(len(patterns))], patterns[random.IntN(len(patterns))]}
			if previous != nil && random.IntN(2) == 0 {
				e.Arrival = previous.Arrival
			}
			d.Put(e, previous)
			latest[name] = e
		}
		tenant, field := tenants[random.IntN(2)], []string{"order.paid", "order.paid.late", "user.made", "order"}[random.IntN(4)]
		want := slices.DeleteFunc(slices.SortedFunc(maps.Values(latest), compareNames), func(e *Entry) bool { return e.Tenant != tenant || !e.Subscribes(field) })
		Expect(slices.Equal(d.Subscribers("shop", tenant, field), want)).To(BeTrue(), "step %d", step)
	}
})

var _ = ginkgo.It("gives each entry its own spec back, and shares what specs have in common", func() {
	specs := []entregav1.WebhookEndpointSpec{
		{URL: "https://a.example", Events: []string{"a"}, Tenant: "a", DisplayName: "A", ExternalID: "1", Metadata: map[string]string{"k": "v"}, Retry: &entregav1.Retry{}},
		{URL: "https://b.example", Retry: &entregav1.Retry{}},
		{URL: "https://b.example", Signatures: []entregav1.Signature{}},
		{URL: "https://b.example"},
	}
	entries := make([]Entry, len(specs))
	for i := range specs {
		entries[i].SetSpec(&specs[i])
	}
	for i := range specs {
		Expect(*entries[i].Spec()).To(Equal(specs[i]))
	}
	Expect(entries[0].Spec().Retry).To(BeIdenticalTo(entries[1].Spec().Retry))
	Expect(testing.AllocsPerRun(10, func() { entries[0].Health() })).To(BeZero())
})
