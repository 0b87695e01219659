// Package e2e_test uses Entrega as its users do: through kubectl, REST and real receivers.
//
// Each container has two kinds of label. One names its area, with which its file's name begins. The
// others name the systems that it runs on. The areas share one package, since a package for each would
// link another large binary and start three more control planes.
package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv"
	"github.com/entrega-dev/entrega/internal/testenv/pgtest"
	"github.com/entrega-dev/entrega/internal/testenv/sidebyside"
	"github.com/entrega-dev/entrega/internal/testenv/system"
	"github.com/entrega-dev/entrega/test/entregatest"
)

// systemVariable names the one system that this process tests.
const systemVariable = "ENTREGA_E2E_ON"

// systems has the function that starts each system. The two that run the real programs give them their
// shipped identities and arguments. Only on "sqlite" is loopback closed to tenants.
var systems = map[string]func(){
	"harness": startHarness,
	"sqlite":  func() { startPrograms(system.Options{}) },
	"postgres": func() {
		startPrograms(system.Options{Database: newPostgresDatabase(), Replicas: 2, DispatcherArgs: []string{"--allow-for-tenants"}})
	},
}

var (
	// onBothDatabases is the usual choice. It covers SQLite and the race detector in the harness, and
	// PostgreSQL, two replicas and the shipped roles in the real programs.
	onBothDatabases = Label("harness", "postgres")
	// onBothPrograms is for specs that need a process to restart, and depend on the database.
	onBothPrograms   = Label("sqlite", "postgres")
	onSQLitePrograms = Label("sqlite")
	onHarness        = Label("harness")
)

func TestEndToEnd(t *testing.T) {
	name := os.Getenv(systemVariable)
	if name == "" {
		sidebyside.Run(t, systemVariable, systemsInUse(t)...)
		return
	}
	NewWithT(t).Expect(systems).To(HaveKey(name), "%s must name a system", systemVariable)
	suite, reporter := GinkgoConfiguration()
	if suite.LabelFilter == "" {
		suite.LabelFilter = name
	} else {
		suite.LabelFilter = fmt.Sprintf("%s && (%s)", name, suite.LabelFilter)
	}
	suite.RandomizeAllSpecs = true
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	SetDefaultConsistentlyDuration(300 * time.Millisecond)
	RunSpecs(t, "End to end", suite, reporter)
}

// systemsInUse returns the systems that the chosen specs run on. It fails for a spec that lacks its
// area's label, or that would never run because it names no system.
func systemsInUse(t *testing.T) []string {
	g := NewWithT(t)
	var used []string
	for _, spec := range PreviewSpecs("End to end").SpecReports.WithLeafNodeType(types.NodeTypeIt) {
		area, _, _ := strings.Cut(filepath.Base(spec.FileName()), "_")
		g.Expect(spec.Labels()).To(ContainElement(area), "%q needs the label of its area", spec.FullText())
		on := slices.DeleteFunc(spec.Labels(), func(label string) bool { return systems[label] == nil })
		g.Expect(on).NotTo(BeEmpty(), "%q names no system to run on", spec.FullText())
		if spec.State != types.SpecStateSkipped {
			used = append(used, on...)
		}
	}
	slices.Sort(used)
	return slices.Compact(used)
}

var (
	ctx = context.Background()
	// sys is the system under test, urls its replicas' REST addresses, and shop a new namespace for each spec.
	sys  *system.System
	urls []string
	shop *account
)

var _ = BeforeSuite(func() { systems[os.Getenv(systemVariable)]() })

var _ = BeforeEach(func() {
	var left entregav1.WebhookEndpointList
	Expect(sys.Client.List(ctx, &left)).To(Succeed())
	Expect(left.Items).To(BeEmpty(), "an earlier spec left endpoints, whose retries would reach this one")
	before := dispatcherPIDs()
	DeferCleanup(func() {
		// After a restart kube-apiserver may refuse the next spec's calls to the history API.
		if !slices.Equal(dispatcherPIDs(), before) {
			Expect(sys.WaitHistory(ctx)).To(Succeed())
		}
	})
	shop = newAccount()
})

var _ = JustAfterEach(func() {
	if CurrentSpecReport().Failed() {
		GinkgoWriter.Print(sys.Logs())
	}
})

func dispatcherPIDs() (pids []int) {
	for _, d := range sys.Dispatchers {
		pids = append(pids, d.PID())
	}
	return pids
}

// startHarness runs both programs in this process, on SQLite, through the exported harness.
func startHarness() {
	env := must(entregatest.Start(ctx, entregatest.Options{Logger: GinkgoLogr}))
	DeferCleanup(env.Stop)
	urls = []string{env.URL}
	sys = &system.System{URL: env.URL, ControlPlane: &testenv.ControlPlane{Config: env.Config, Client: env.Client, Kubeconfig: env.Kubeconfig}}
}

func startPrograms(opts system.Options) {
	var err error
	sys, err = system.StartPrograms(ctx, opts)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(sys.Stop)
	for _, dispatcher := range sys.Dispatchers {
		urls = append(urls, dispatcher.URL)
	}
}

func newPostgresDatabase() string {
	server := must(pgtest.New(ctx))
	DeferCleanup(server.Close)
	return must(server.NewDatabase(ctx))
}

// restartWith gives the dispatchers more variables and flags until the spec ends.
func restartWith(env []string, flags ...string) {
	GinkgoHelper()
	replaceDispatchers(func(d *system.Program) error { return d.Start(ctx) }, env, flags)
	// If kube-apiserver probed while no dispatcher ran, it answers 503 until it probes again.
	Expect(sys.WaitHistory(ctx)).To(Succeed())
}

// relaunchWith is restartWith without the wait for readiness.
func relaunchWith(env []string, flags ...string) {
	GinkgoHelper()
	replaceDispatchers((*system.Program).Launch, env, flags)
}

func replaceDispatchers(start func(*system.Program) error, env, flags []string) {
	GinkgoHelper()
	for _, d := range sys.Dispatchers {
		usualEnv, usualArgs := d.Env, d.Args
		DeferCleanup(func() {
			Expect(d.Stop()).To(Succeed())
			d.Env, d.Args = usualEnv, usualArgs
			Expect(d.Start(ctx)).To(Succeed())
		})
		Expect(d.Stop()).To(Succeed())
		d.Env, d.Args = slices.Concat(d.Env, env), slices.Concat(d.Args, flags)
		Expect(start(d)).To(Succeed())
	}
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}
