package internalfields

import (
	"context"
	"fmt"
	"testing"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/eventtype"
)

func TestInternalFields(t *testing.T) {
	RegisterFailHandler(ginkgo.Fail)
	ginkgo.RunSpecs(t, "Internal fields")
}

var _ = ginkgo.Describe("An internal field", func() {
	ctx := context.Background()
	var st *store.Store
	ginkgo.BeforeEach(func() {
		st = store.New(storetest.Open((&storetest.Backends{}).SQLite()), clock.RealClock{})
		Expect(st.Start(ctx, store.Hooks{})).To(Succeed())
		ginkgo.DeferCleanup(func() error { return st.Close() })
	})
	replica := func() *Fields {
		f := New(&eventtype.Catalogue{}, st.FieldRecords, ginkgo.GinkgoLogr)
		Expect(f.load(ctx)).To(Succeed())
		return f
	}
	// apply takes the type's age from its name, which is a number.
	apply := func(f *Fields, name, generation int64, internal bool) {
		f.types.Put(&entregav1.EventType{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", Name: fmt.Sprint(name), UID: types.UID(fmt.Sprint(name)), Generation: generation, CreationTimestamp: metav1.Unix(name, 0),
			},
			Spec: entregav1.EventTypeSpec{Field: "risk", Internal: internal},
		})
	}
	isInternal := func(f *Fields) bool {
		ginkgo.GinkgoHelper()
		entry, refusal := f.Lookup(ctx, "shop", "risk", true)
		Expect(refusal).NotTo(HaveOccurred())
		return entry.Internal
	}

	ginkgo.It("is in the store before its first event is, even if its type has gone by then", func() {
		first := replica()
		apply(first, 1, 1, true)
		first.types.Remove("shop", "1")
		Expect(isInternal(first)).To(BeTrue())
		Expect(isInternal(replica())).To(BeTrue())
	})

	ginkgo.It("reaches a replica that never saw its type, and so does the type that ends it", func() {
		first, second := replica(), replica()
		for i, internal := range []bool{true, false} {
			apply(first, int64(i+1), 1, internal)
			first.types.Remove("shop", fmt.Sprint(i+1))
			Expect(first.sync(ctx)).To(Succeed())
			Expect(second.sync(ctx)).To(Succeed())
			Expect([]bool{isInternal(first), isInternal(second)}).To(HaveEach(internal))
		}
	})

	ginkgo.It("stays so when it is deleted together with a duplicate that is not internal", func() {
		f := replica()
		apply(f, 1, 1, true)
		apply(f, 2, 1, false)
		for _, name := range []string{"1", "2"} {
			f.types.Remove("shop", name)
			Expect(f.sync(ctx)).To(Succeed())
		}
		Expect(isInternal(replica())).To(BeTrue())
	})

	ginkgo.It("is recorded again if the store loses the record while the type is there", func() {
		f := replica()
		apply(f, 1, 1, true)
		Expect(f.sync(ctx)).To(Succeed())
		Expect(st.Eraser.EraseNamespace(ctx, "shop")).To(BeZero())
		Expect(isInternal(replica())).To(BeFalse())
		Expect(f.sync(ctx)).To(Succeed())
		Expect(f.sync(ctx)).To(Succeed())
		Expect(isInternal(replica())).To(BeTrue())
	})

	ginkgo.It("is known from the events of a release that kept no records, before and after the scan", func() {
		Expect(st.Publisher.Publish(ctx, "shop", []webhook.Publication{{Field: "risk", Tenant: "acme", Payload: []byte("1"), Internal: true}})).To(HaveLen(1))
		f := replica()
		Expect(isInternal(f)).To(BeTrue())
		f.scan(ctx)
		Expect(replica().snapshot()).To(And(HaveField("Scanned", true), HaveField("Records", HaveLen(1))))
		Expect(isInternal(replica())).To(BeTrue())
	})

	ginkgo.It("is not guessed at while the store is down", func() {
		f := replica()
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		_, refusal := f.Lookup(cancelled, "shop", "risk", true)
		Expect(refusal).To(HaveField("Kind", webhook.Unavailable))
	})
})
