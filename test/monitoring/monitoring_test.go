// Package monitoring_test checks config/monitoring with the programs and languages that will read it.
package monitoring_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/entrega-dev/entrega/internal/testenv"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

const dir = "../../config/monitoring"

func TestMonitoring(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Monitoring")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func load[T any](name string) (value T) {
	GinkgoHelper()
	Expect(yaml.Unmarshal(must(os.ReadFile(filepath.Join(dir, name))), &value)).To(Succeed())
	return value
}

// promtool runs in a copy of testdata that has rules.yaml as well.
func promtool(rules []byte, args ...string) (string, error) {
	cmd := exec.Command(must(programs.Promtool()), args...)
	cmd.Dir = GinkgoT().TempDir()
	Expect(os.CopyFS(cmd.Dir, os.DirFS("testdata"))).To(Succeed())
	Expect(os.WriteFile(filepath.Join(cmd.Dir, "rules.yaml"), rules, 0o600)).To(Succeed())
	out, err := cmd.CombinedOutput()
	return string(out), err
}

var _ = It("has alerts that promtool accepts, and that fire when they should", func() {
	rules := load[struct{ Spec json.RawMessage }]("alerts.yaml").Spec
	for _, args := range [][]string{{"check", "rules", "rules.yaml"}, {"test", "rules", "alerts_test.yaml"}} {
		out, err := promtool(rules, args...)
		Expect(err).NotTo(HaveOccurred(), out)
	}
})

var _ = It("links each alert to a section of the runbooks", func() {
	var anchors []string
	for line := range strings.Lines(string(must(os.ReadFile("../../docs/runbooks.md")))) {
		if title, ok := strings.CutPrefix(line, "## "); ok {
			anchors = append(anchors, strings.Join(strings.Fields(strings.ToLower(title)), "-"))
		}
	}
	type rule struct{ Annotations map[string]string }
	rules := load[struct {
		Spec struct{ Groups []struct{ Rules []rule } }
	}]("alerts.yaml").Spec.Groups[0].Rules
	Expect(rules).NotTo(BeEmpty())
	for _, r := range rules {
		_, anchor, _ := strings.Cut(r.Annotations["runbook_url"], "/docs/runbooks.md#")
		Expect(anchors).To(ContainElement(anchor))
	}
})

var _ = It("has a dashboard whose every query promtool accepts", func() {
	type panel struct{ Targets []struct{ Expr string } }
	var rules []map[string]string
	for _, p := range load[struct{ Panels []panel }]("dashboard.json").Panels {
		for _, target := range p.Targets {
			rules = append(rules, map[string]string{"record": "panel" + strings.Repeat("x", len(rules)), "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	Expect(rules).NotTo(BeEmpty())
	out, err := promtool([]byte(`{"groups":[{"name":"dashboard","rules":`+string(must(json.Marshal(rules)))+`}]}`), "check", "rules", "rules.yaml")
	Expect(err).NotTo(HaveOccurred(), out)
})

var _ = It("builds as a kustomization", func() {
	Expect(testenv.Output(exec.Command(must(programs.Kubernetes("kubectl")), "kustomize", dir))).To(And(
		ContainSubstring("kind: PrometheusRule"), ContainSubstring("kind: ServiceMonitor"), ContainSubstring("entrega.json")))
})
