package e2e_test

import (
	"io"
	"os/exec"
	"slices"
	"strings"
	"unicode"

	"github.com/creack/pty"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"github.com/onsi/gomega/types"
	"sigs.k8s.io/yaml"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/testenv"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

// user runs commands with one kubeconfig.
type user struct{ kubeconfig string }

type result struct {
	code           int
	stdout, stderr string
}

// command runs the plugin through kubectl.
func (u user) command(args ...string) *exec.Cmd {
	return testenv.KubectlCommand(ctx, u.kubeconfig, append([]string{"entrega"}, args...)...)
}

// pipe runs the plugin with standard input. Whatever it prints must be fit for a terminal.
//
// It leaves kubectl out, which only hands over to the plugin and takes as long to start.
func (u user) pipe(stdin string, args ...string) result {
	GinkgoHelper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, must(programs.Built("kubectl-entrega")), args...)
	cmd.Env = u.command().Env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	Expect(cmd.Run()).To(Or(Succeed(), BeAssignableToTypeOf(&exec.ExitError{})))
	r := result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	GinkgoWriter.Printf("$ kubectl entrega %s\n%s%s", strings.Join(args, " "), r.stdout, r.stderr)

	expectHarmless(r.stdout + r.stderr)
	expectNarrow(r.stderr)
	if !slices.Contains(args, "-o") && !slices.Contains(args, "export") {
		expectNarrow(r.stdout)
	}
	return r
}

func (u user) run(args ...string) result {
	GinkgoHelper()
	return u.pipe("", args...)
}

// succeeds returns standard output.
func (u user) succeeds(args ...string) string {
	GinkgoHelper()
	r := u.run(args...)
	Expect(r.code).To(BeZero(), r.stderr)
	return r.stdout
}

// fails returns standard output followed by standard error.
func (u user) fails(args ...string) string {
	GinkgoHelper()
	r := u.run(args...)
	Expect(r.code).To(Equal(1), r.stdout)
	Expect(r.stderr).To(ContainSubstring("error: "))
	return r.stdout + r.stderr
}

// inTerminal returns the bytes that an 80-column terminal gets, and the exit code.
func (u user) inTerminal(args ...string) (string, int) {
	GinkgoHelper()
	cmd := u.command(args...)
	terminal := must(pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 24}))
	defer terminal.Close()
	// Linux ends the read with an error when the command exits.
	screen, _ := io.ReadAll(terminal)
	Expect(cmd.Wait()).To(Or(Succeed(), BeAssignableToTypeOf(&exec.ExitError{})))
	return string(screen), cmd.ProcessState.ExitCode()
}

// start runs the plugin until the spec ends.
func (u user) start(args ...string) *gexec.Session {
	GinkgoHelper()
	session := must(gexec.Start(u.command(args...), GinkgoWriter, GinkgoWriter))
	DeferCleanup(func() { session.Kill().Wait() })
	return session
}

func (u user) kubectl(args ...string) (string, error) {
	return testenv.Output(testenv.KubectlCommand(ctx, u.kubeconfig, args...))
}

func expectHarmless(output string) {
	GinkgoHelper()
	Expect(strings.IndexFunc(output, func(r rune) bool {
		return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control)
	})).To(Equal(-1), "a control character is in %q", output)
}

func expectNarrow(output string) {
	GinkgoHelper()
	for line := range strings.SplitSeq(output, "\n") {
		Expect(display.Columns(line)).To(BeNumerically("<=", 80), line)
	}
}

// say matches text that has each of the patterns, wherever its lines are broken.
func say(patterns ...string) types.GomegaMatcher {
	var all []types.GomegaMatcher
	for _, pattern := range patterns {
		all = append(all, MatchRegexp(pattern))
	}
	return WithTransform(func(text string) string {
		return strings.Join(strings.Fields(strings.ReplaceAll(text, "\\\n", "")), " ")
	}, And(all...))
}

// decode reads JSON or YAML.
func decode[T any](document string) (value T) {
	GinkgoHelper()
	Expect(yaml.Unmarshal([]byte(document), &value)).To(Succeed())
	return value
}
