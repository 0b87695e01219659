package e2e_test

import (
	"fmt"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

var _ = Describe("A restored database", Label("installation"), onBothPrograms, func() {
	It("revives no token or tenant, and has the erasures repeated", func() {
		crm := newReceiver(200)
		shop.endpoint("crm", crm.URL, "paused: true")
		revoked, offboarded, suspended := shop.token("acme", ""), shop.token("globex", ""), shop.token("initech", "")
		events := map[string]event{}
		for _, tenant := range []string{"acme", "globex", "initech"} {
			events[tenant] = shop.post(fmt.Sprintf(`{"field":"e","payload":1,"tenant":%q}`, tenant))
		}
		erased, kept := shop.publish("e", `"erased"`), shop.publish("e", `"kept"`)
		backup := copyOfDatabase()

		Expect(shop.call("DELETE", "/tenants/acme/tokens/"+revoked.ID, "").Status).To(BeElementOf(200, 204))
		Expect(shop.call("DELETE", "/tenants/acme/data", "").Status).To(BeElementOf(200, 204))
		Expect(shop.call("DELETE", "/events/"+erased.ID, "").Status).To(BeElementOf(200, 204))
		shop.offboard("globex")
		shop.changeTenant("initech", `{"suspended":true}`)
		// A reply waits only a few seconds for the ledger.
		Eventually(func() string {
			return shop.kubectl("get", "secret", "-l", "entrega.dev/use=ledger", "-o", ledgerEntries)
		}).
			Should(ContainSubstring(`"initech"`))
		shop.patch("crm", "paused: false")
		Eventually(crm.bodies).Should(ConsistOf(`"kept"`))

		restartWith(nil, "--database="+backup)
		for _, t := range []token{revoked, offboarded} {
			Expect(t.bearer().onEachReplica("/events")).To(HaveEach(beRefusal(401)))
		}
		Expect(suspended.bearer().call("POST", "/webhook-endpoints", `{"url":"https://127.0.0.1:1"}`).Status).To(BeElementOf(401, 403))
		Expect(shop.eventIDs()).To(ConsistOf(events["initech"].ID, kept.ID))
		Expect(get[[]tenant](shop, "/tenants")).To(ContainElements(tenant{ID: "globex", Suspended: true}, tenant{ID: "initech", Suspended: true}))
		shop.drain()
		Expect(crm.bodies()).To(HaveEach(`"kept"`))
		shop.token("acme", "").bearer().expectStatusOnEachReplica(200)
	})
})

const ledgerEntries = `go-template={{range .items}}{{base64decode .data.entries}}{{end}}`

// copyOfDatabase takes a backup as the docs say, and returns the address of a database that has been restored from it.
func copyOfDatabase() string {
	GinkgoHelper()
	if !strings.HasPrefix(sys.Database, "postgres") {
		return writeFile("backup.db", must(entrega("store", "backup", "--database", sys.Database, "--to", "-")))
	}
	target := newPostgresDatabase()
	restore := exec.CommandContext(ctx, must(programs.PostgresClient("psql")), "--quiet", "--set=ON_ERROR_STOP=1", target)
	restore.Stdin = strings.NewReader(must(testenv.Output(exec.CommandContext(ctx, must(programs.PostgresClient("pg_dump")), "--no-owner", sys.Database))))
	must(testenv.Output(restore))
	return target
}
