package faults_test

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/pgtest"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

// installation is an Entrega that the faults share. It starts when the first of them needs it.
type installation struct {
	*system.System

	// key names it to the process that runs its faults.
	key      string
	name     string
	replicas int
	flags    []string
	// database and link, the dispatchers' only way to it, are nil on SQLite.
	database *pgtest.Server
	link     *link
}

var (
	sqlite   = &installation{key: "sqlite", name: "SQLite", replicas: 1}
	postgres = &installation{key: "postgres", name: "PostgreSQL with two replicas", replicas: 2}
	// failover is a second postgres, so that their faults take half as long.
	failover = &installation{key: "failover", name: postgres.name, replicas: postgres.replicas}

	brokers = &installation{key: "brokers", name: postgres.name, replicas: postgres.replicas, flags: []string{
		"--allow-source-cidr=127.0.0.0/8", "--allow-scheme=kafka", "--allow-scheme=nats", "--allow-scheme=amqp", "--allow-scheme=sqs+http", "--allow-scheme=s3+http",
	}}

	installations = []*installation{sqlite, postgres, failover, brokers}
)

func (in *installation) start() {
	GinkgoHelper()
	if in.System != nil {
		return
	}
	Expect(in.stop()).To(Succeed(), "clearing away a start that failed")
	opts := system.Options{Replicas: in.replicas, DispatcherArgs: in.flags}
	if in.replicas > 1 {
		opts.Database = in.startDatabase()
	}
	var err error
	in.System, err = system.StartPrograms(context.Background(), opts)
	Expect(err).NotTo(HaveOccurred())
}

func (in *installation) startDatabase() string {
	GinkgoHelper()
	var err error
	in.database, err = pgtest.NewPrivate(context.Background())
	Expect(err).NotTo(HaveOccurred())
	direct, err := in.database.NewDatabase(context.Background())
	Expect(err).NotTo(HaveOccurred())
	in.link, err = newLink("127.0.0.1:0", in.database.Address())
	Expect(err).NotTo(HaveOccurred())
	return withHost(direct, in.link.listener.Addr().String())
}

func withHost(database, host string) string {
	GinkgoHelper()
	u, err := url.Parse(database)
	Expect(err).NotTo(HaveOccurred())
	u.Host = host
	return u.String()
}

func (in *installation) stop() error {
	var errs []error
	if in.System != nil {
		errs = append(errs, in.Stop())
	}
	if in.link != nil {
		errs = append(errs, in.link.close())
	}
	if in.database != nil {
		errs = append(errs, in.database.Close())
	}
	in.System, in.link, in.database = nil, nil, nil
	return errors.Join(errs...)
}

// restartDeposedOperator does the kubelet's job. An operator exits by design if the API server is
// away for so long that it cannot renew its Lease; any other exit is left to fail the spec.
func (in *installation) restartDeposedOperator() error {
	if !deposed(in.Operator.Process) {
		return nil
	}
	return in.Operator.Launch()
}

// deposed judges the latest run alone: the log still holds the last words of the earlier ones.
func deposed(operator *proc.Process) bool {
	return !operator.Running() && operator.Wait() != nil && strings.Contains(operator.LatestLogs(), "leader election lost")
}

// forgetBackoff restarts the programs once an outage of the API server has been judged. client-go
// remembers one for minutes, and would wait longer to reconnect after each of a run of them.
func (in *installation) forgetBackoff() {
	GinkgoHelper()
	for _, p := range append([]*system.Program{in.Operator}, in.Dispatchers...) {
		Expect(p.Restart(context.Background())).To(Succeed())
	}
}

// relaunch replaces a dispatcher, as a rollout does, by one with more arguments, and returns once that
// is alive. undo brings the usual one back.
func relaunch(p *system.Program, args ...string) (undo func()) {
	GinkgoHelper()
	usual := p.Args
	Expect(p.Stop()).To(Succeed())
	p.Args = slices.Concat(usual, args)
	Expect(p.Launch()).To(Succeed())
	Eventually(p.Alive).WithArguments(context.Background()).Should(Succeed())
	return func() {
		GinkgoHelper()
		Expect(p.Stop()).To(Succeed())
		p.Args = usual
		startAgain(p)
	}
}

func startAgain(p *system.Program) {
	GinkgoHelper()
	Expect(p.Start(context.Background())).To(Succeed())
}
