// Package portal_test drives the portal in Chromium against the real programs. Each file of portal/test
// is one spec, with a namespace of its own.
package portal_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv/oidctest"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

func TestPortal(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Portal in a browser")
}

const (
	root  = "../.."
	theme = "name: Acme Cloud\ncolor: '#0b7a55'\n"
)

var (
	sys *system.System
	// environment tells portal/test/support where the system and the programs are.
	environment []string
)

var _ = BeforeSuite(func(ctx context.Context) {
	chromium, chromiumErr := programs.Chromium()
	kubectl, kubectlErr := programs.Kubernetes("kubectl")
	api, apiErr := proc.FreeAddress()
	parentPort, parentErr := proc.FreePort()
	themeFile := filepath.Join(GinkgoT().TempDir(), "theme.yaml")
	Expect(errors.Join(chromiumErr, kubectlErr, apiErr, parentErr, os.WriteFile(themeFile, []byte(theme), 0o600))).To(Succeed())

	provider, err := oidctest.Start(httptest.NewServer)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(provider.Close)

	// To a browser, localhost and 127.0.0.1 are different sites, so the frame is a third party.
	parent := fmt.Sprint("http://localhost:", parentPort)
	sys, err = system.StartPrograms(ctx, system.Options{APIAddress: api, DispatcherArgs: []string{
		"--allow-scheme=sqs+http", "--allow-for-tenants", "--public-url=http://" + api, "--allow-origin=" + parent, "--portal-theme=" + themeFile,
		"--portal-sign-in-url=" + parent + "/portal",
		"--oidc-issuer=" + provider.URL, "--oidc-client-id=" + oidctest.ClientID, "--oidc-groups-claim=groups", "--oidc-groups-prefix=sso:", "--oidc-username-prefix=sso:",
	}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(sys.Stop)
	other, err := sys.NewAccount(ctx)
	Expect(err).NotTo(HaveOccurred())
	environment = append(os.Environ(), "OTHER_NAMESPACE="+other.Namespace, "OTHER_KEY="+other.Key,
		"ENTREGA_URL="+sys.URL, "PARENT_ORIGIN="+parent, "CHROMIUM="+chromium, "KUBECTL="+kubectl,
		"KUBECONFIG="+sys.Kubeconfig, "KUBECACHEDIR="+GinkgoT().TempDir(), "KUBERC=off", "OIDC_ISSUER="+provider.URL)
})

var _ = Describe("The browser tests", func() {
	files, err := filepath.Glob(root + "/portal/test/*.test.ts")

	It("exist", func() { Expect(files, err).NotTo(BeEmpty()) })

	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".test.ts")
		It("pass for "+name, func(ctx context.Context) {
			account, err := sys.NewAccount(ctx)
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(sys.DeleteEndpoints, account.Namespace)
			run := exec.CommandContext(ctx, root+"/hack/npm.sh", "test", "--", name)
			run.Env = append([]string{"ENTREGA_NAMESPACE=" + account.Namespace, "ENTREGA_KEY=" + account.Key}, environment...)
			run.Stdout, run.Stderr = GinkgoWriter, GinkgoWriter
			Expect(run.Run()).To(Succeed(), sys.Logs)
		})
	}
})
