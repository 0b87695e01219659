// Package clients_test packs each client as it is released, and runs its tests outside the checkout against the real programs.
package clients_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/entrega-dev/entrega/internal/testenv/programs"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

func TestClients(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Clients")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

var sys *system.System

var _ = BeforeSuite(func(ctx context.Context) {
	sys = must(system.StartPrograms(ctx, system.Options{}))
	DeferCleanup(sys.Stop)
})

var _ = Describe("A packed client passes its tests", func() {
	var (
		root, dir string
		variables []string
	)

	run := func(ctx context.Context, script string) string {
		GinkgoHelper()
		cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
		cmd.Dir, cmd.Env = dir, variables
		out, err := cmd.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s\n%s", out, sys.Logs())
		return string(out)
	}

	BeforeEach(func(ctx context.Context) {
		// A client's tests stop and start the dispatcher through this server.
		control := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
			defer GinkgoRecover()
			if req.URL.Path == "/stop" {
				Expect(sys.Dispatchers[0].Stop()).To(Succeed())
			} else {
				Expect(sys.Dispatchers[0].Start(req.Context())).To(Succeed())
			}
		}))
		DeferCleanup(control.Close)
		account := must(sys.NewAccount(ctx))
		DeferCleanup(sys.DeleteEndpoints, account.Namespace)
		root, dir = must(programs.Root()), GinkgoT().TempDir()
		variables = append(os.Environ(), "ROOT="+root, "ENTREGA_URL="+sys.URL, "ENTREGA_CONTROL="+control.URL, "ENTREGA_KEY="+account.Key,
			"ENTREGA_LIMITED_KEY="+must(sys.NewKey(ctx, account.Namespace, system.KeyOptions{RateLimit: "1"})))
	})

	It("in Go, with nothing of Kubernetes", func(ctx context.Context) {
		version := module.Version{Path: "github.com/entrega-dev/entrega/clients/go", Version: "v0.0.1"}
		packed := must(os.Create(filepath.Join(GinkgoT().TempDir(), "module.zip")))
		defer packed.Close()
		Expect(zip.CreateFromDir(packed, version, filepath.Join(root, "clients/go"))).To(Succeed())
		Expect(zip.Unzip(dir, version, packed.Name())).To(Succeed())
		Expect(run(ctx, "CGO_ENABLED=1 go test -race -vet=off -count=1 . -ginkgo.no-color -ginkgo.timeout=10m")).To(ContainSubstring("ok"))
		Expect(run(ctx, "go list -deps -f '{{with .Module}}{{.Path}}{{end}}' .; cat go.mod")).To(And(ContainSubstring("oapi-codegen"), Not(ContainSubstring("k8s.io"))))
	})

	It("in TypeScript, with its own types", func(ctx context.Context) {
		variables = append(variables, "PATH="+strings.TrimSpace(run(ctx, `"$ROOT/hack/tool.sh" node`))+":"+os.Getenv("PATH"))
		Expect(run(ctx, `source=$ROOT/clients/typescript
			NPM_DIR=clients/typescript "$ROOT/hack/npm.sh" pack --pack-destination "$PWD"
			cp "$source"/test/* .
			echo '{"type": "module"}' >package.json
			npm install --prefer-offline --ignore-scripts --no-audit ./*.tgz
			"$source/node_modules/.bin/tsc" --typeRoots "$source/node_modules/@types"
			node --test --test-reporter=tap --test-timeout=600000 client.test.js`)).To(MatchRegexp(`# pass [1-9]`))
	})
})
