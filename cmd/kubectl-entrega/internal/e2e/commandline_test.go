package e2e_test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

var _ = Describe("The command line", Label("cli"), func() {
	offline := user{os.DevNull}

	It("has help with examples for every command, and a version, without a cluster", func() {
		for _, command := range []string{
			"", "status", "publish", "tail", "test", "verify", "redeliver", "reactivate", "rotate-secret", "recover", "retry", "cancel", "dismiss",
			"key", "key create", "key list", "key revoke", "version",
			"import", "export", "event-types", "event-types import", "search", "request", "usage", "audit", "console",
		} {
			Expect(offline.succeeds(strings.Fields(command + " --help")...)).
				To(say("Usage: kubectl entrega "+command, "Examples: .*kubectl entrega "+command, "--namespace", "--context"))
		}
		version := decode[struct{ Version string }](offline.succeeds("version", "-o", "json")).Version
		Expect(version).NotTo(BeEmpty())
		Expect(offline.succeeds("version")).To(Equal("kubectl-entrega " + version + "\n"))
	})

	DescribeTable("refuses", func(args, cause string) {
		Expect(admin.fails(strings.Split(args, " ")...)).To(say(cause))
	},
		Entry("a misspelt command", "stauts", "Did you mean this. status"),
		Entry("a misspelt subcommand", "key rovoke", `unexpected argument "rovoke"`),
		Entry("a missing name", "test", "NAME is missing .* kubectl entrega test --help"),
		Entry("an empty name", "status ", "argument is empty"),
		Entry("a name with -A", "status crm -A", "use -n instead of -A"),
		Entry("an unknown format", "status -o wide", "use json or yaml"),
		Entry("an unknown context", "status --context absent", `"absent" does not exist`),
		Entry("a flag with an escape code", "status --\x1b[2J", `\\x1b\[2J`),
		Entry("curl's @file", "publish a -d @order.json", "use -f order.json"),
		Entry("two payloads", "publish a -d 1 -f order.json", "not both"),
		Entry("a file that is not there", "publish a -f absent.json", "absent.json: no such file"),
		Entry("a field that is not UTF-8", "publish caf\xe9 -d 1", "not UTF-8"),
		Entry("a payload flag that is not UTF-8", "publish a -d \"caf\xe9\"", "not UTF-8"),
		Entry("a replay without a period", "recover crm --include-succeeded", "needs --since"),
		Entry("a retry of two endpoints", "retry crm erp", "one endpoint, or only the ids"),
		Entry("a recovery from the future", "recover crm --since 2999-01-01", "in the future"),
		Entry("a period that ends before it begins", "recover crm --since 1h --until 2h", "must be later than --since"),
		Entry("an import without a file", "import", "FILE is missing"),
		Entry("an export as YAML", "export -o yaml", "csv or jsonl"),
		Entry("a month in words", "usage --month July", "like 2026-07"),
		Entry("a negative limit", "search --limit -1", "--limit must be"),
		Entry("an empty tenant", "key create --tenant=", "it is empty"),
		Entry("an unknown scope", "key create --scopes read,write", "only publish, read and manage"),
		Entry("a tenant's key that publishes", "key create --tenant acme --scopes publish", "cannot publish"),
	)

	It("names an endpoint that does not exist, and where it looked", func() {
		for _, command := range []string{"status", "tail", "test", "reactivate", "rotate-secret", "recover --since 1h", "retry", "dismiss", "usage", "audit"} {
			Expect(admin.fails(strings.Fields(command + " absent")...)).To(say(`"absent" not found in the namespace "` + namespace))
		}
	})

	It("follows --context, and keeps it in the commands that it suggests", func() {
		newEndpoint("crm")
		Expect(admin.kubectl("config", "rename-context", "entrega", "prod")).To(say("renamed"))
		Expect(admin.kubectl("config", "unset", "current-context")).To(say("unset"))
		Expect(admin.succeeds("status", "crm", "--context", "prod")).To(say(namespace+"/crm", "kubectl entrega test crm --context prod"))
	})

	It("completes through kubectl, with a link as the helper", func() {
		newEndpoint("crm", func(obj *entregav1.WebhookEndpoint) { obj.Spec.Events = []string{"order.created", "user.*"} })
		newEndpoint("billing")
		admin.succeeds("key", "create", "shop")
		dir := GinkgoT().TempDir()
		Expect(os.Symlink(must(programs.Built("kubectl-entrega")), filepath.Join(dir, "kubectl_complete-entrega"))).To(Succeed())
		GinkgoT().Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))

		for line, want := range map[string]string{
			"test ":                "billing crm",
			"status c":             "crm",
			"test crm ":            "",
			"test -n kube-system ": "",
			"publish ":             "order.created",
			"key revoke ":          "shop",
			"status -o ":           "json yaml",
			"status --context ":    "entrega",
			"tail -n " + namespace: namespace,
			"rot":                  "rotate-secret Give an endpoint a new signing secret",
		} {
			args := append([]string{"__complete", "entrega"}, strings.Split(line, " ")...)
			Expect(admin.kubectl(args...)).To(say("^"+want+" ?:4$"), line)
		}
	})
})
