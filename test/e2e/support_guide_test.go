package e2e_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

// guide follows a page of the docs in one shell, as its reader would.
type guide struct {
	// blocks holds each section's fenced blocks, joined, by language and then by title.
	blocks map[string]map[string]string
	unrun  map[string]bool
	dir    string
}

// openGuide fails the spec if it ends without having run every command of the page.
func openGuide(page string) *guide {
	GinkgoHelper()
	g := &guide{blocks: map[string]map[string]string{"sh": {}, "yaml": {}}, unrun: map[string]bool{}, dir: GinkgoT().TempDir()}
	var title, language string
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join("../../docs", page))))) {
		switch fence, isFence := strings.CutPrefix(strings.TrimSpace(line), "```"); {
		case isFence && language != "":
			language = ""
		case isFence:
			language = cmp.Or(fence, "text")
			Expect(g.blocks).To(HaveKey(language), "no test would read this block of %s", page)
		case language != "":
			g.blocks[language][title] += line
		case strings.HasPrefix(line, "#"):
			title = strings.TrimSpace(strings.TrimLeft(line, "#"))
		}
	}
	for title := range g.blocks["sh"] {
		g.unrun[title] = true
	}
	DeferCleanup(func() {
		if !CurrentSpecReport().Failed() {
			Expect(g.unrun).To(BeEmpty(), "sections of %s that were not run", page)
		}
	})
	g.write(".shell", "")
	return g
}

func (g *guide) write(name, content string) {
	GinkgoHelper()
	Expect(os.WriteFile(filepath.Join(g.dir, name), []byte(content), 0o600)).To(Succeed())
}

// run returns the standard output of a section's commands. variables are NAME=value.
func (g *guide) run(title string, variables ...string) string {
	GinkgoHelper()
	Expect(g.blocks["sh"]).To(HaveKey(title))
	delete(g.unrun, title)
	return g.shell(g.blocks["sh"][title], variables...)
}

// shell stops at the first command that fails. It keeps variables and functions for the next call.
func (g *guide) shell(script string, variables ...string) string {
	GinkgoHelper()
	const begin, end = `set -aeuo pipefail; . ./.shell; for v; do export "$v"; done; PATH=$TOOLS:$PATH` + "\n", "\n{ export -p; declare -f; } >.shell"
	cmd := exec.CommandContext(ctx, "bash", append([]string{"-c", begin + script + end, "bash"}, variables...)...)
	tools := filepath.Dir(must(programs.Kubernetes("kubectl"))) + ":" + filepath.Dir(must(programs.Postgres("initdb")))
	cmd.Dir, cmd.Env = g.dir, testenv.KubectlCommand(ctx, must(sys.WriteKubeconfig(sys.Config, shop.Namespace))).Env
	cmd.Env = append(cmd.Env, "TOOLS="+tools, "URL="+urls[0])
	out := must(testenv.Output(cmd))
	GinkgoWriter.Print(script, out)
	return out
}

// words makes text the same wherever its lines were broken.
func words(text string) string { return strings.Join(strings.Fields(text), " ") }
