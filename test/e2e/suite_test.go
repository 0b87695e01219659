// Package e2e_test uses Entrega as its users do: through kubectl, REST and real receivers. The shared
// specs run three times: on the exported harness, which puts both programs under the race detector,
// and on the real programs with their shipped identities and arguments, on SQLite and on PostgreSQL.
package e2e_test

import (
	"cmp"
	"context"
	"os"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv"
	"github.com/entrega-dev/entrega/internal/testenv/pgtest"
	"github.com/entrega-dev/entrega/internal/testenv/sidebyside"
	"github.com/entrega-dev/entrega/internal/testenv/system"
	"github.com/entrega-dev/entrega/test/entregatest"
)

// partVariable names the label of the one system that this process tests.
const partVariable = "ENTREGA_E2E_ON"

func TestEndToEnd(t *testing.T) {
	suite, reporter := GinkgoConfiguration()
	if suite.LabelFilter = cmp.Or(os.Getenv(partVariable), suite.LabelFilter); suite.LabelFilter == "" {
		sidebyside.Run(t, partVariable, "harness", "sqlite", "postgres")
		return
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	SetDefaultConsistentlyDuration(300 * time.Millisecond)
	RunSpecs(t, "End to end", suite, reporter)
}

var (
	ctx = context.Background()
	// sys is the system under test, urls its replicas' REST addresses, and shop a new account for each spec.
	sys  *system.System
	urls []string
	shop *account
)

func sharedSpecs() {
	BeforeEach(func() {
		var left entregav1.WebhookEndpointList
		Expect(sys.Client.List(ctx, &left)).To(Succeed())
		Expect(left.Items).To(BeEmpty(), "an earlier spec left endpoints, whose retries would reach this one")
		// An earlier spec may have restarted a dispatcher.
		Expect(sys.WaitHistory(ctx)).To(Succeed())
		shop = newAccount()
	})
	AfterEach(func() {
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Print(sys.Logs())
		}
	})
	Describe("Delivery", deliverySpecs)
	Describe("Disabling and reactivating", lifecycleSpecs)
	Describe("Publishing", publishingSpecs)
	Describe("Lists", listSpecs)
	Describe("Endpoints over REST", endpointSpecs)
	Describe("Records in kubectl", historySpecs)
	Describe("Delivery controls", controlSpecs)
	Describe("Credentials", credentialSpecs)
	Describe("Getting over an outage", recoverySpecs)
	Describe("Transforms and batches", shapingSpecs)
}

// customerSpecs need an egress guard that lets tenants reach loopback, which the shipped arguments do not.
func customerSpecs() {
	Describe("Finding events", findingSpecs)
	Describe("Usage and statistics", usageSpecs)
	Describe("Settings over REST", settingSpecs)
	Describe("Signing secrets over REST", secretSpecs)
	Describe("Repeated requests", repeatSpecs)
	Describe("Tenants", tenantSpecs)
	Describe("Tokens", tokenSpecs)
	Describe("Keys and isolation", isolationSpecs)
	Describe("Event types", eventTypeSpecs)
	Describe("Expressions", expressionSpecs)
	Describe("Signatures", signatureSpecs)
	Describe("The audit trail", auditSpecs)
}

var _ = Describe("The exported harness", Ordered, ContinueOnFailure, Label("harness"), func() {
	BeforeAll(func() {
		env, err := entregatest.Start(ctx, entregatest.Options{Logger: GinkgoLogr})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(env.Stop)
		urls = []string{env.URL}
		sys = &system.System{URL: env.URL, ControlPlane: &testenv.ControlPlane{Config: env.Config, Client: env.Client, Kubeconfig: env.Kubeconfig}}
	})
	sharedSpecs()
	customerSpecs()
	Describe("Brokers", brokerSpecs)
})

var _ = Describe("The programs on SQLite", Ordered, ContinueOnFailure, Label("sqlite"), func() {
	BeforeAll(func() { startPrograms(system.Options{}) })
	sharedSpecs()
	Describe("Flags", flagSpecs)
	Describe("Event types in an installation", eventTypeInstallationSpecs)
	Describe("Limits", limitSpecs)
	Describe("Waiting for events", waitingAtShutdownSpecs)
	Describe("A tenant over REST", tenantViewSpecs)
	Describe("Callers and their input", frontDoorSpecs)
	Describe("Neighbours at the REST API", neighbourSpecs)
	Describe("Telemetry", telemetrySpecs)
	Describe("Stored data", storeSpecs)
	Describe("A restart", afterRestartSpecs)
	Describe("Onboard your customers", onboardingSpecs)
	Describe("Move from another sender", movingSpecs)
	Describe("The page on transforms and batches", shapingGuideSpecs)
	Describe("Brokers in an installation", brokerGuideSpecs)
	Describe("A product with its own sender", storySpecs)
	Describe("Tenants across a restart", tenantRestartSpecs)
	Describe("A namespace that is made again", identitySpecs)
	Describe("A restored database", restoredDatabaseSpecs)
})

var _ = Describe("Two replicas on PostgreSQL", Ordered, ContinueOnFailure, Label("postgres"), func() {
	BeforeAll(func() {
		startPrograms(system.Options{Database: newPostgresDatabase(), Replicas: 2, DispatcherArgs: []string{"--allow-for-tenants"}})
	})
	sharedSpecs()
	customerSpecs()
	Describe("Flags", flagSpecs)
	Describe("A product with its own sender", storySpecs)
	Describe("Tenants across a restart", tenantRestartSpecs)
	Describe("A namespace that is made again", identitySpecs)
	Describe("A restored database", restoredDatabaseSpecs)
})

func startPrograms(opts system.Options) {
	var err error
	sys, err = system.StartPrograms(ctx, opts)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(sys.Stop)
	urls = nil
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
