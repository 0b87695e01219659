package store

import (
	"testing"

	"github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func FuzzCursor(f *testing.F) {
	f.Add(cursor{Listing: eventFeed, Position: 1 << 44, At: 1785160800000000, Trimmed: 3}.String(), int64(7))
	f.Add(cursor{Listing: deliveryList, Position: 9}.String(), int64(0))
	f.Add("not a cursor\n", int64(1<<62))
	f.Fuzz(func(t *testing.T, text string, n int64) {
		g := gomega.NewWithT(t)
		if c, err := parseCursor(text, eventFeed); err == nil {
			g.Expect(c.String()).To(gomega.Equal(text))
		} else {
			g.Expect(webhook.KindOf(err)).To(gomega.Equal(webhook.Malformed))
		}
		c := cursor{Listing: eventFeed, Position: max(n, 0), At: n, Trimmed: -n}
		g.Expect(parseCursor(c.String(), eventFeed)).To(gomega.Equal(c))
	})
}
