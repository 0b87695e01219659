package faults_test

import (
	"context"
	"errors"
	"net/url"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/pgtest"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

// installation is an Entrega that the faults share. It starts when the first of them needs it.
type installation struct {
	*system.System

	name     string
	replicas int
	// database and link, the dispatchers' only way to it, are nil on SQLite.
	database *pgtest.Server
	link     *link
}

var (
	sqlite   = &installation{name: "SQLite", replicas: 1}
	postgres = &installation{name: "PostgreSQL with two replicas", replicas: 2}
)

func (in *installation) start() {
	GinkgoHelper()
	if in.System != nil {
		return
	}
	Expect(in.stop()).To(Succeed(), "clearing away a start that failed")
	opts := system.Options{Replicas: in.replicas}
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
	in.link, err = newLink(in.database.Address())
	Expect(err).NotTo(HaveOccurred())
	linked, err := url.Parse(direct)
	Expect(err).NotTo(HaveOccurred())
	linked.Host = in.link.listener.Addr().String()
	return linked.String()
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
	if in.Operator.Running() || in.Operator.Wait() == nil || !strings.Contains(in.Operator.Tail(), "leader election lost") {
		return nil
	}
	return in.Operator.Launch()
}

// forgetBackoff restarts the programs once an outage of the API server has been judged. client-go
// remembers one for minutes, and would wait longer to reconnect after each of a run of them.
func (in *installation) forgetBackoff() {
	GinkgoHelper()
	for _, p := range append([]*system.Program{in.Operator}, in.Dispatchers...) {
		Expect(p.Restart(context.Background())).To(Succeed())
	}
}

func startAgain(p *system.Program) {
	GinkgoHelper()
	Expect(p.Start(context.Background())).To(Succeed())
}
