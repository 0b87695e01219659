package faults_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

const installationVariable = "ENTREGA_FAULTS_ON"

// ownInstallation is the key of the one installation whose faults this process runs.
var ownInstallation = os.Getenv(installationVariable)

// runSideBySide runs this program once for each installation, all at once, because faults mostly
// wait for leases to end, and Ginkgo runs one spec at a time in a process.
func runSideBySide(t *testing.T) {
	g := NewWithT(t)
	// Looking at it here also tells the cache of "go test" that the result depends on it.
	g.Expect(programs.Built("entrega")).To(BeARegularFile())
	self, err := os.Executable()
	g.Expect(err).NotTo(HaveOccurred())

	args := []string{"-ginkgo.no-color"}
	if deadline, ok := t.Deadline(); ok {
		// A suite that hangs must say where before "go test" gives up on this process.
		args = append(args, "-ginkgo.timeout="+(time.Until(deadline)*9/10).String())
	}
	for _, arg := range os.Args[1:] {
		// The flags of "go test" name files that only one process may write.
		if !strings.HasPrefix(arg, "-test.") {
			args = append(args, arg)
		}
	}
	suites := make([]*proc.Process, len(installations))
	for i, in := range installations {
		suites[i] = &proc.Process{
			Name: in.key, Path: self, Args: args, Env: []string{installationVariable + "=" + in.key},
			LogFile: filepath.Join(t.TempDir(), "log"), OrphanSignal: syscall.SIGINT,
		}
		g.Expect(suites[i].Launch()).To(Succeed())
	}
	for _, suite := range suites {
		t.Run(suite.Name, func(t *testing.T) {
			if err := suite.Wait(); err != nil {
				t.Error(err)
			}
			t.Log(suite.Logs())
		})
	}
}
