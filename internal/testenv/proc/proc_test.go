package proc_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/proc"
)

func TestProc(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "proc")
}

// shell is ready once its script has printed "up".
func shell(script string) *proc.Process {
	p := &proc.Process{Name: "child", Path: "sh", Args: []string{"-c", script}, LogFile: filepath.Join(GinkgoT().TempDir(), "log")}
	p.Ready = func(context.Context) error {
		if !strings.Contains(p.LatestLogs(), "up") {
			return errors.New("silent so far")
		}
		return nil
	}
	DeferCleanup(p.Kill)
	return p
}

var _ = Describe("a process", func() {
	It("shows its log when it exits before it is ready", func(ctx context.Context) {
		Expect(shell("echo unknown flag >&2; exit 2").Start(ctx)).To(MatchError(ContainSubstring("exit status 2\nunknown flag")))
	})

	It("starts again after a kill", func(ctx context.Context) {
		p := shell("echo up; exec sleep 600")
		Expect(p.Start(ctx)).To(Succeed())
		first := p.PID()
		p.Kill()
		Expect(p.Wait()).To(MatchError("signal: killed"))
		Expect(p.Start(ctx)).To(Succeed())
		Expect(p.PID()).NotTo(Equal(first))
		Expect(p.Logs()).To(Equal("up\nup\n"))
		Expect(p.LatestLogs()).To(Equal("up\n"))
	})

	It("stops even when frozen", func(ctx context.Context) {
		p := shell("echo up; exec sleep 600")
		Expect(p.Start(ctx)).To(Succeed())
		Expect(p.Signal(syscall.SIGSTOP)).To(Succeed())
		Expect(p.Stop()).To(Succeed())
		Expect(p.Running()).To(BeFalse())
	})

	It("reports a stop that is not clean", func(ctx context.Context) {
		p := shell("trap 'exit 3' TERM; echo up; while :; do sleep 0.1; done")
		Expect(p.Start(ctx)).To(Succeed())
		Expect(p.Stop()).To(MatchError(ContainSubstring("exit status 3")))
	})
})
