package e2e_test

import (
	"net/http"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// userWith returns a user who has at most one of the built-in roles, in the spec's namespace only.
func userWith(role string) user {
	GinkgoHelper()
	name := "ana-" + namespace
	u := user{must(sys.WriteKubeconfig(must(sys.User(name)).Config, namespace))}
	if role != "" {
		Expect(admin.kubectl("create", "rolebinding", role, "--clusterrole", role, "--user", name)).To(say("created"))
		Eventually(u.kubectl).WithArguments("get", "whe").Should(say("crm"))
	}
	return u
}

var _ = Describe("RBAC", Label("access"), func() {
	var reads, writes [][]string

	BeforeEach(func() {
		crm := newEndpoint("crm", disableAfter(1)).answer(http.StatusInternalServerError, "")
		failed := deliver("{}")
		crm.awaitDisabled()
		crm.answer(http.StatusOK, "")
		reads = [][]string{{"status"}, {"status", "crm"}}
		writes = [][]string{
			{"test", "crm"}, {"reactivate", "crm"}, {"redeliver", failed}, {"recover", "crm", "--since", "1h"},
			{"retry", "crm"}, {"dismiss", "crm"},
			{"publish", "order.created", "-d", "{}", "--wait"}, {"rotate-secret", "crm"},
			{"key", "create", "shop"}, {"key", "list"}, {"key", "revoke", "shop"},
			{"search", "-o", "json"}, {"usage", "-o", "json"}, {"audit", "-o", "json"}, {"export", "--secrets"},
			{"import", namedFile("in.csv", "tenant,url", "acme,https://acme.example")},
		}
	})

	It("tells a user without permission what is missing, for every command", func() {
		nobody := userWith("")
		for _, args := range slices.Concat(reads, writes, [][]string{{"tail"}, {"export"}, {"console", "--no-open"}}) {
			Expect(nobody.fails(args...)).To(say(
				`^error: permission denied: user "ana-\S+" cannot \w+ resource`, `the role "(view|edit)" in the namespace "`+namespace))
		}
	})

	It("lets the view role read and nothing more", func() {
		viewer := userWith("view")
		for _, args := range reads {
			Expect(viewer.succeeds(args...)).To(say("Disabled"))
		}
		interrupt(viewer.tail("crm"))
		Expect(viewer.succeeds("export")).To(say("crm"))
		Expect(viewer.fails("console", "--no-open")).To(say("permission denied", `the role "edit"`))
		for _, args := range writes {
			Expect(viewer.fails(args...)).To(say("permission denied", `the role "edit"`))
		}
		Expect(viewer.fails("status", "-A")).To(say("permission denied", "name a namespace with -n"))
	})

	It("lets the edit role do everything", func() {
		editor := userWith("edit")
		for _, args := range slices.Concat(reads, writes) {
			Expect(editor.succeeds(args...)).NotTo(BeEmpty())
		}
	})
})
