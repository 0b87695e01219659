package admission

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/egress"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func TestAdmission(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Admission")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

var (
	ctx = context.Background()
	clk *clocktesting.FakeClock
	svc *Controller
)

var _ = BeforeEach(func() {
	clk = clocktesting.NewFakeClock(time.Now())
	svc = New(Options{
		Serves: func(string) bool { return true }, Suspended: func(_, _ string) bool { return false }, ConfirmNamespace: func(string) error { return nil },
		NoteUse: func(*auth.Principal) {}, Waited: func(string, fair.Owner, time.Duration, bool) {}, Clock: clk,
	})
})

func begin(namespace string) *Request { return must(svc.Begin(auth.AuthorizedUser("app", namespace))) }

// impatient returns a request that is refused whenever it would have to wait.
func impatient(namespace string) *Request {
	r := begin(namespace)
	r.Memory.waited = memoryWaitTimeout
	return r
}

var _ = Describe("A body", func() {
	DescribeTable("is read whole, and its memory given back", func(size int) {
		text := bytes.Repeat([]byte("0123456789"), size/10+1)[:size]
		for _, declared := range []int{size, -1} {
			r := begin("shop")
			got := must(r.Memory.ReadBody(ctx, Body{Reader: iotest.DataErrReader(bytes.NewReader(text)), Size: int64(declared), Limit: 3 << 20, Copies: 1}))
			Expect(bytes.Equal(got, text)).To(BeTrue())
			Expect(svc.memory.Used()).To(BeNumerically(">=", size))
			r.End()
			Expect(svc.memory.Used()).To(BeZero())
		}
	}, Entry(nil, 0), Entry(nil, 1), Entry(nil, firstBufferBytes), Entry(nil, smallBodyBytes), Entry(nil, smallBodyBytes+1), Entry(nil, 3<<20))

	DescribeTable("is refused", func(from io.Reader, size int, want string) {
		Expect(begin("shop").Memory.ReadBody(ctx, Body{Reader: from, Size: int64(size), Limit: 4, LimitName: "four", Copies: 1})).Error().To(MatchError(ContainSubstring(want)))
	},
		Entry("past the limit, in chunks", strings.NewReader("12345"), -1, "over four"),
		Entry("shorter than declared", strings.NewReader("123"), 4, "truncated"),
		Entry("cut off between chunks", iotest.ErrReader(io.ErrUnexpectedEOF), -1, "truncated"),
	)

	It("holds little until it arrives", func() {
		r := begin("shop")
		Expect(r.Memory.ReadBody(ctx, Body{Reader: strings.NewReader("{"), Size: 8 << 20, Limit: 8 << 20, Copies: 1})).Error().To(HaveOccurred())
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
				if u.Memory.body.amount == u.size {
					u.End()
					progressed = true
					continue
				}
				next := min(max(2*u.Memory.body.amount, firstBufferBytes), u.size)
				progressed = u.Memory.grow(ctx, &u.Memory.body, forLargeBodies, next, u.size) == nil || progressed
				left = append(left, u)
				Expect(svc.memory.Used()).To(BeNumerically("<=", memoryBytes))
				small := impatient(bystander)
				Expect(small.Memory.hold(ctx, &small.Memory.body, forSmallBodies, 100_000)).To(Succeed())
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

// These let the specs of package admission_test, which may import the use cases, look inside.
const MaxPageTime, MaxChargeBytes = maxPageTime, maxChargeBytes

var Begin, Impatient = begin, impatient

func MemoryUsed() int { return svc.memory.Used() }

func Clock() *clocktesting.FakeClock { return clk }

var _ = It("tells a namespace that it cannot list from one that it does not serve", func() {
	svc.opts.Serves, svc.opts.Namespaces = func(string) bool { return false }, []string{"shop"}
	for namespace, want := range map[string]webhook.Kind{"shop": webhook.Unavailable, "other": webhook.Forbidden} {
		_, err := svc.Begin(auth.Principal{Kind: auth.APIKey, Scope: webhook.Scope{Namespace: namespace}})
		Expect(webhook.KindOf(err)).To(Equal(want))
		Expect(webhook.KindOf(begin(namespace).Require(auth.Publish))).To(Equal(want))
	}
})

var _ = It("refuses a caller who is over its rate, until the clock has moved on", func() {
	caller := auth.AuthorizedUser("app", "shop")
	caller.RateLimit, caller.Burst = 1, 1
	must(svc.Begin(caller))
	_, err := svc.Begin(caller)
	Expect(webhook.KindOf(err)).To(Equal(webhook.RateLimited))
	clk.Step(time.Second)
	Expect(svc.Begin(caller)).NotTo(BeNil())
})

var _ = Describe("A history that is set aside", func() {
	It("is not shown to a Kubernetes user who names it, although a deleted namespace's is", func() {
		svc.opts.ConfirmNamespace = func(string) error { return webhook.ErrNamespaceGone }
		begin("shop").End()
		_, err := svc.Begin(auth.AuthorizedUser("admin", webhook.SetAsideName("shop", 1)))
		Expect(err).To(HaveOccurred())
		Expect(webhook.KindOf(err)).To(Equal(webhook.NotFound))
	})
})

var _ = DescribeTable("What a tenant reads of an error", func(text, want string) {
	Expect(RedactForTenant(text)).To(Equal(want))
},
	Entry("a private address", egress.Guard{}.CheckURL("https://10.1.2.3/", "acme").Error(), "egress refused: the host's address is not a public address"),
	Entry("a private IPv6 address", egress.Guard{}.CheckURL("https://[fd00::1]/", "acme").Error(), "egress refused: the host's address is not a public address"),
	Entry("one that ends in colons", egress.Guard{}.CheckURL("https://[fd00::]/", "acme").Error(), "egress refused: the host's address is not a public address"),
	Entry("plain HTTP", egress.Guard{}.CheckURL("http://example.com/", "acme").Error(), "egress refused: the URL is not https"),
	Entry("a Secret", NotReadyPrefix+`Secret "token" does not exist.`, NotReadyPrefix+providerMustRepair),
	Entry("a public address and a time", "x509: valid for 8.8.8.8 until 10:20:30", "x509: valid for 8.8.8.8 until 10:20:30"),
)

// FuzzNamedCursor checks that a cursor is either refused, or gives a name that the store can compare.
func FuzzNamedCursor(f *testing.F) {
	for _, seed := range []string{"", "%", NamedCursor("tenants", "acme"), NamedCursor("tokens", "acme"), NamedCursor("tenants", "a\x00")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		g := NewWithT(t)
		if name, err := ParseNamedCursor("tenants", cursor); err != nil {
			g.Expect(webhook.KindOf(err)).To(Equal(webhook.Malformed))
		} else {
			g.Expect(name).NotTo(ContainSubstring("\x00"))
			g.Expect(ParseNamedCursor("tenants", NamedCursor("tenants", name))).To(Equal(name))
		}
	})
}
