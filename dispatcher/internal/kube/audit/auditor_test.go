package audit

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/apikeys"
	"github.com/entrega-dev/entrega/dispatcher/internal/directory"
	"github.com/entrega-dev/entrega/dispatcher/internal/kube/watch"
	"github.com/entrega-dev/entrega/dispatcher/internal/sources"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/eventtype"
	"github.com/entrega-dev/entrega/internal/testenv"
)

func TestAudit(t *testing.T) {
	RegisterFailHandler(ginkgo.Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	ginkgo.RunSpecs(t, "Audit")
}

// confirmed lets every namespace own the history of its name.
type confirmed struct{ watch.Identities }

func (confirmed) Expect(string)                  {}
func (confirmed) Identity(string) string         { return "" }
func (confirmed) ConfirmUnlessGone(string) error { return nil }

var _ = ginkgo.Describe("The watch's part of the audit trail", ginkgo.Ordered, ginkgo.ContinueOnFailure, func() {
	const rest = endpoint.DispatcherManager
	var (
		ctx       = context.Background()
		plane     *testenv.ControlPlane
		clk       *clocktesting.FakeClock
		st        *store.Store
		namespace string
	)
	ginkgo.BeforeAll(func() {
		var err error
		plane, err = testenv.Start(entregav1.AddToScheme)
		Expect(err).NotTo(HaveOccurred())
		ginkgo.DeferCleanup(plane.Stop)
	})
	ginkgo.BeforeEach(func() {
		var err error
		namespace, err = plane.NewNamespace(ctx, "shop")
		Expect(err).NotTo(HaveOccurred())
		clk = clocktesting.NewFakeClock(time.Now())
		st = store.New(storetest.Open(filepath.Join(ginkgo.GinkgoT().TempDir(), "entrega.db")), clk)
		ginkgo.DeferCleanup(st.Close)
		Expect(st.Start(ctx, store.Hooks{})).To(Succeed())
	})
	start := func() (a *Auditor, stop func()) {
		api, err := client.NewWithWatch(plane.Config, client.Options{Scheme: plane.Client.Scheme()})
		Expect(err).NotTo(HaveOccurred())
		namespaces, entries := watch.NewNamespaces([]string{namespace}), directory.New(nil)
		cache := watch.NewCache(watch.Options{
			Client: api, Directory: entries, Keys: apikeys.NewKeyring(), Sources: &sources.Index{}, Identities: confirmed{}, Clock: clk, Logger: ginkgo.GinkgoLogr,
			OnWatchUpdate: func(obj *entregav1.WebhookEndpoint) { a.OnWatchUpdate(obj) },
			OnWatchDelete: func(e *watch.Endpoint, deleted bool) { a.OnWatchDelete(e.Object(), deleted) }, OnChange: func(string) {},
		})
		a = New(Options{Store: st, Client: api, Namespaces: namespaces, Cache: cache, Directory: entries, Identities: confirmed{}, Clock: clk, Logger: ginkgo.GinkgoLogr})
		running, cancel := context.WithCancel(ctx)
		var loop sync.WaitGroup
		loop.Go(func() { cache.Watch(running, namespaces, &eventtype.Catalogue{}) })
		stop = func() { cancel(); loop.Wait() }
		ginkgo.DeferCleanup(stop)
		Eventually(namespaces.Synced()).Should(BeClosed())
		loop.Go(func() { a.Run(running) })
		return a, stop
	}
	create := func(manager, name string) *entregav1.WebhookEndpoint {
		obj := &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		obj.Spec.URL, obj.Spec.Filter = "https://receiver.invalid", "true"
		if manager == rest {
			obj.Labels = map[string]string{"entrega.dev/created-by": "rest"}
		}
		Expect(plane.Client.Create(ctx, obj, client.FieldOwner(manager))).To(Succeed())
		return obj
	}
	patch := func(manager string, obj *entregav1.WebhookEndpoint, spec string) {
		Expect(plane.Client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`)), client.FieldOwner(manager))).To(Succeed())
	}
	// trail has "ACTOR ACTION" for each line, oldest first, with the keys of an update.
	trail := func() (lines []string) {
		page, err := st.Trail.AuditLines(ctx, audit.Query{Scope: webhook.Scope{Namespace: namespace}, Limit: 1000})
		Expect(err).NotTo(HaveOccurred())
		for _, l := range slices.Backward(page.Items) {
			text := strings.TrimPrefix(l.Actor, actorPrefix) + " " + strings.TrimPrefix(string(l.Action), "endpoint.")
			if l.Action == webhook.EndpointUpdated {
				text += fmt.Sprint(" ", slices.Sorted(maps.Keys(l.Changes)))
			}
			lines = append(lines, text)
		}
		return lines
	}
	revisions := func() (n int) {
		Expect(st.Trail.EachRevision(ctx, func(string, *webhook.Revision) { n++ })).To(Succeed())
		return n
	}

	ginkgo.It("records a change of the dispatcher's only once REST has had time to", func() {
		start()
		lost := create(rest, "lost")
		patch("kubectl", lost, `{"paused":true}`)
		Expect(plane.Client.Delete(ctx, create(rest, "undone"))).To(Succeed())
		create("helm", "later")
		Eventually(trail).Should(Equal([]string{"helm created"}))
		clk.Step(restWait)
		Eventually(trail).Should(Equal([]string{"helm created", rest + " created", "kubectl updated [paused]"}))

		patch("kubectl", lost, `{"filter":null}`)
		create("flux", "last")
		Eventually(trail).Should(HaveExactElements(Not(BeEmpty()), Not(BeEmpty()), Not(BeEmpty()), "flux created"))
		clk.Step(unknownWait)
		Eventually(trail).Should(And(HaveLen(5), ContainElement("unknown updated [filter]")))
	})

	ginkgo.It("begins without a line for older endpoints, and finds many changes after a gap", func() {
		old := create("helm", "old")
		clk.SetTime(old.CreationTimestamp.Add(time.Second))
		_, stop := start()
		Eventually(revisions).Should(Equal(1))
		stop()
		Expect(trail()).To(BeEmpty())

		Eventually(time.Now).Should(BeTemporally(">", clk.Now()))
		for i := range auditListPage + 1 {
			create("flux", fmt.Sprint("new-", i))
		}
		patch("kubectl", old, `{"tls":{"secretName":"ca"},"displayName":"Old"}`)
		start()
		start()
		Eventually(trail).Should(And(HaveLen(auditListPage+2), ContainElement("kubectl updated [name tls.secretName]")))
		Expect(trail()).To(HaveEach(Or(Equal("flux created"), HavePrefix("kubectl "))))
	})

	ginkgo.It("finds by a comparison what there was no room to hold", func() {
		a, _ := start()
		obj := create("helm", "crm")
		Eventually(trail).Should(HaveLen(1))
		charge := func(bytes int) {
			a.waitingMu.Lock()
			defer a.waitingMu.Unlock()
			a.bytes += bytes
		}
		charge(maxObservationBytes)
		patch("kubectl", obj, `{"paused":true}`)
		Eventually(a.opts.Cache.ByName).WithArguments(namespace, "crm").Should(HaveField("Spec().Paused", true))
		charge(-maxObservationBytes)
		Eventually(trail).Should(Equal([]string{"helm created", "kubectl updated [paused]"}))
	})
})
