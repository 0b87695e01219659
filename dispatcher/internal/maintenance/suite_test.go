package maintenance_test

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/dispatcher/internal/maintenance"
	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/migrate"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/clockjump"
)

func TestMaintenance(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Maintenance")
}

const day = 24 * time.Hour

var (
	backends storetest.Backends
	ctx      = context.Background()
	start    = time.Date(2026, 7, 27, 14, 0, 0, 0, time.UTC)
	shop     = webhook.Scope{Namespace: "shop"}
)

// volumeVariable is set in a process that runs one spec on a small volume, and names where to mount that.
const volumeVariable = "ENTREGA_TEST_VOLUME"

var volumeDir = os.Getenv(volumeVariable)

var _ = BeforeSuite(func() {
	if volumeDir == "" {
		backends.Start()
	}
})

// machine has a clock that can be set apart from the time that really passes.
type machine struct{ wall, steady *clocktesting.FakeClock }

func newMachine() *machine {
	return &machine{wall: clocktesting.NewFakeClock(start), steady: clocktesting.NewFakeClock(start)}
}

func (m *machine) pass(d time.Duration) {
	m.wall.Step(d)
	m.steady.Step(d)
}

func (m *machine) jump(by time.Duration) { m.wall.Step(by) }

// dispatcher is a store with its passes, wired as a dispatcher's are. A spec runs the passes itself.
type dispatcher struct {
	*store.Store

	machine  *machine
	watch    *clockjump.Watch
	election *maintenance.Election
	keeper   *maintenance.ClockKeeper
	redater  *maintenance.RetryRedater
	stop     func()

	mu    sync.Mutex
	grant queue.Grant
}

// startDispatcher opens a SQLite file as its one dispatcher.
func startDispatcher(path string, m *machine) *dispatcher {
	GinkgoHelper()
	db, err := migrate.OpenSQLite(ctx, path, migrate.Options{Clock: clock.RealClock{}})
	Expect(err).NotTo(HaveOccurred())
	return startOn(db, m)
}

func startOn(db store.Database, m *machine) *dispatcher {
	GinkgoHelper()
	d := &dispatcher{machine: m, watch: clockjump.NewWatch(m.wall, m.steady)}
	d.Store = store.New(db, d.watch)
	d.stop = sync.OnceFunc(func() { Expect(d.Close()).To(Succeed()) })
	DeferCleanup(d.stop)
	Expect(maintenance.ResumeWatch(ctx, d.Store, d.watch)).To(Succeed())
	Expect(d.Start(ctx, store.Hooks{Grant: func(g queue.Grant) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.grant = g
	}})).To(Succeed())
	d.election = &maintenance.Election{Store: d.Queue}
	d.keeper = &maintenance.ClockKeeper{Store: d.Store, Watch: d.watch, Election: d.election}
	d.redater = &maintenance.RetryRedater{Store: d.Queue, Clock: m.wall, Election: d.election}
	Expect(d.election.Run(ctx)).To(Succeed())
	return d
}

func (d *dispatcher) latestGrant() queue.Grant {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.grant
}

func (d *dispatcher) retain(period time.Duration) error {
	return (&maintenance.Retention{Store: d.Retention, Period: period, Watch: d.watch}).Run(ctx)
}

func (d *dispatcher) events() []webhook.Event {
	GinkgoHelper()
	page, err := d.History.Events(ctx, history.EventQuery{Scope: shop, Limit: 1000})
	Expect(err).NotTo(HaveOccurred())
	return page.Items
}
