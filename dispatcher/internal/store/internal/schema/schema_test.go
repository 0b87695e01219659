package schema

import (
	flags "flag"
	"slices"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func TestSchema(t *testing.T) {
	RegisterFailHandler(ginkgo.Fail)
	if flags.Lookup("rapid.seed").Value.String() == "0" {
		NewWithT(t).Expect(flags.Set("rapid.seed", "1")).To(Succeed())
	}
	ginkgo.RunSpecs(t, "Schema")
}

var codec = NewCodec([]byte("secret"))

var _ = ginkgo.Describe("An id", func() {
	ginkgo.It("is well formed, and leads back to its position only for its own kind and store", func() {
		rapid.Check(ginkgo.GinkgoT(), func(t *rapid.T) {
			g := NewWithT(t)
			position, at := rapid.Int64Min(1).Draw(t, "position"), time.UnixMilli(rapid.Int64Range(0, 1<<47).Draw(t, "at"))
			id := codec.ID(webhook.EventPrefix, position, at)
			canonical, _ := webhook.ParseID(webhook.EventPrefix, id)
			g.Expect(canonical).To(Equal(id))
			g.Expect(codec.Position(webhook.EventPrefix, id)).To(Equal(position))
			g.Expect(codec.Position(webhook.DeliveryPrefix, id)).To(BeZero())
			g.Expect(NewCodec([]byte("other")).Position(webhook.EventPrefix, id)).NotTo(Equal(position))
		})
	})

	ginkgo.It("sorts by time, and within a millisecond does not show the order", func() {
		at := time.UnixMilli(1785160800000)
		var ids []string
		for position := range int64(50) {
			ids = append(ids, codec.ID(webhook.DeliveryPrefix, 1<<44+position, at))
		}
		Expect(slices.IsSorted(ids)).To(BeFalse())
		Expect(codec.ID(webhook.DeliveryPrefix, 1, at.Add(time.Millisecond)) > slices.Max(ids)).To(BeTrue())
	})
})

var _ = ginkgo.Describe("An entry", func() {
	ginkgo.It("keeps its targets through packing", func() {
		rapid.Check(ginkgo.GinkgoT(), func(t *rapid.T) {
			written := Entry{Position: 3 << 44, Key: rapid.String().Draw(t, "key"), Origin: Recovered}
			written.Internal, written.Tags = rapid.Bool().Draw(t, "internal"), rapid.SliceOfN(rapid.String(), 0, 20).Draw(t, "tags")
			var want []Target
			for range rapid.IntRange(0, 20).Draw(t, "targets") {
				want = append(want, Target{
					Offset: written.Width + rapid.Int64Range(1, 300).Draw(t, "gap"), Endpoint: 3<<44 + rapid.Int64Range(1, 1<<43).Draw(t, "endpoint"),
					FilterPending: rapid.Bool().Draw(t, "filter"), Error: rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "error"),
					OldID: rapid.SampledFrom([]string{"", "whd_1"}).Draw(t, "id"),
				})
				written.AddTarget(want[len(want)-1])
			}
			read, g := Entry{Position: written.Position}, NewWithT(t)
			g.Expect(read.unpackDetails(written.packDetails())).To(Succeed())
			g.Expect(slices.Collect(read.Targets())).To(Equal(want))
			g.Expect(read).To(And(HaveField("Key", written.Key), HaveField("Origin", Recovered), HaveField("Internal", written.Internal)))
			g.Expect(read.Tags).To(HaveExactElements(written.Tags))
		})
	})
})

func FuzzDetails(f *testing.F) {
	e := Entry{Key: "k", Tags: []string{"t"}}
	e.AddTarget(Target{Offset: 2, Endpoint: 9, Error: "e", OldID: "whd_1"})
	f.Add(e.packDetails())
	f.Add([]byte{0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1})
	f.Fuzz(func(t *testing.T, packed []byte) {
		var read, again Entry
		if read.unpackDetails(packed) != nil {
			return
		}
		g := NewWithT(t)
		g.Expect(again.unpackDetails(read.packDetails())).To(Succeed())
		g.Expect(slices.Collect(again.Targets())).To(Equal(slices.Collect(read.Targets())))
	})
}

func FuzzCursor(f *testing.F) {
	f.Add(codec.CursorText(Cursor{Listing: EventFeed, Position: 1 << 44, At: 1785160800000000, Trimmed: 3}), int64(7))
	f.Add("AwAAEAAAAAATAAZXmCbtXwAAAAAAAAAAAEz-mBY", int64(0))
	f.Add("not a cursor\n", int64(1<<62))
	f.Fuzz(func(t *testing.T, text string, n int64) {
		g := NewWithT(t)
		if c, err := codec.ParseCursor(text, EventFeed); err == nil {
			g.Expect(codec.ParseCursor(codec.CursorText(c), EventFeed)).To(Equal(c))
		} else {
			g.Expect(webhook.KindOf(err)).To(BeElementOf(webhook.Malformed, webhook.Gone))
		}
		c := Cursor{Listing: EventFeed, Position: max(n, 0), At: n, Trimmed: -n, LateTrims: n}
		g.Expect(codec.ParseCursor(codec.CursorText(c), EventFeed)).To(Equal(c))
	})
}
