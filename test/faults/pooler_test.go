package faults_test

import (
	"regexp"

	. "github.com/onsi/gomega"
)

var poolerComplaint = regexp.MustCompile(`(?m)\] (WARNING|ERROR|FATAL) .*$`)

var _ = define("a move behind PgBouncer in transaction mode, which logs no warning", func(t *trial) {
	pooler, err := t.database.NewPooler(t.ctx)
	Expect(err).NotTo(HaveOccurred())
	defer pooler.Kill()
	var undos []func()
	for _, dispatcher := range t.Dispatchers {
		undos = append(undos, relaunch(dispatcher, "--database="+withHost(t.Database, pooler.Address)))
		Expect(dispatcher.WaitReady(t.ctx)).To(Succeed())
	}
	t.startLoad(gentle)
	t.load.advance(100)
	t.audit()
	complaints := findings(poolerComplaint.FindAllString(pooler.Logs(), -1))
	complaints.expectNone("complaints in PgBouncer's log")
	for _, undo := range undos {
		undo()
	}
}, failover)
