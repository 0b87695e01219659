package faults_test

import (
	"bytes"
	"os/exec"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = define("a backup that is restored through standard input, beside the dispatcher and without one", func(t *trial) {
	dispatcher := t.Dispatchers[0]
	store := func(input []byte, args ...string) (output []byte, complaint string, err error) {
		var stderr bytes.Buffer
		command := exec.CommandContext(t.ctx, dispatcher.Path, slices.Concat([]string{"store"}, args, []string{"--database=" + t.Database})...)
		command.Stdin, command.Stderr = bytes.NewReader(input), &stderr
		output, err = command.Output()
		return output, stderr.String(), err
	}
	expectEvents := func(count int) {
		GinkgoHelper()
		Expect(list[event](t.ctx, t.rest, feedPath)).To(HaveLen(count))
	}
	t.load.publish(5)
	backup, complaint, err := store(nil, "backup", "--to=-")
	Expect(err).NotTo(HaveOccurred(), complaint)
	t.load.publish(3)

	_, complaint, err = store(backup, "restore", "--from=-")
	Expect(err).To(HaveOccurred())
	Expect(complaint).To(ContainSubstring("stop it first, or add --at-next-start"))
	_, complaint, err = store(backup, "restore", "--from=-", "--at-next-start")
	Expect(err).NotTo(HaveOccurred(), complaint)
	expectEvents(8)
	t.kill(dispatcher)
	startAgain(dispatcher)
	expectEvents(5)

	t.load.publish(2)
	expectEvents(7)
	t.kill(dispatcher)
	_, complaint, err = store(nil, "restore", "--from="+t.Database)
	Expect(err).To(HaveOccurred())
	Expect(complaint).To(ContainSubstring(t.Database + "-wal"))
	_, complaint, err = store(backup, "restore", "--from=-")
	Expect(err).NotTo(HaveOccurred(), complaint)
	startAgain(dispatcher)
	expectEvents(5)
}, sqlite)
