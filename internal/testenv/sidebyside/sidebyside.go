// Package sidebyside runs the parts of a suite in a process each, all at once. They mostly wait, and
// Ginkgo runs one spec at a time in a process.
package sidebyside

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

// Run runs this test program once for each part, which it names in an environment variable.
func Run(t *testing.T, variable string, parts ...string) {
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
	suites := make([]*proc.Process, len(parts))
	for i, part := range parts {
		suites[i] = &proc.Process{
			Name: part, Path: self, Args: args, Env: []string{variable + "=" + part},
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
