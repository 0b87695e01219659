package faults_test

import (
	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"
)

// A file size limit of zero fails every write to a file, and needs no privilege. Only Linux can
// set one on a process that is running.
var _ = define("a full disk", func(t *trial) {
	t.startLoad(gentle)
	pid := t.Dispatchers[0].PID()
	var usual unix.Rlimit
	Expect(unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &usual)).To(Succeed())

	// These requests end when their outcomes cannot be stored.
	hold(theLoad, t.receivers...)
	Expect(unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Max: usual.Max}, nil)).To(Succeed())
	release(t.receivers...)
	for range 10 {
		t.awaitRefusal()
	}
	Expect(list[event](t.ctx, t.rest, feedPath)).NotTo(BeEmpty(), "the history should stay readable")

	Expect(unix.Prlimit(pid, unix.RLIMIT_FSIZE, &usual, nil)).To(Succeed())
	t.proceed()
	t.audit()
}, sqlite)
