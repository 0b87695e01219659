package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/internal/testenv"
	"github.com/entrega-dev/entrega/internal/testenv/pgtest"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

func entrega(args ...string) (string, error) {
	return testenv.Output(exec.CommandContext(ctx, must(programs.Built("entrega")), args...))
}

var _ = Describe("Stored data", Label("installation"), onSQLitePrograms, func() {
	It("stops at bad input with its cause, and leaves the files alone", func() {
		const junk = "This is a text file, not a database, and it must stay as it is."
		notDatabase, fresh := writeFile("junk.db", junk), "--database="+filepath.Join(GinkgoT().TempDir(), "new.db")
		absent := strings.Replace(newPostgresDatabase(), "/entrega_test", "/absent", 1)
		for flags, words := range map[string]string{
			"--database=" + notDatabase:                    "not a database",
			"--database=/no/such/dir/x.db":                 "no such file",
			"--database=mysql://u:SECRET@127.0.0.1/x":      "postgres://",
			"--database=postgres://u:SECRET@127.0.0.1:x/x": "PostgreSQL URL",
			"--database=" + absent:                         "does not exist",
			"--allow-cidr=10.0.0.0/33":                     "--allow-cidr",
			"--retention=30d":                              "--retention",
			"--header-prefix=a:b":                          "--header-prefix",
			"--egress-proxy=u:SECRET@proxy":                "--egress-proxy",

			"--api-bind-address=" + strings.TrimPrefix(urls[0], "http://"):     "--api-bind-address",
			"--endpoint-defaults=" + writeFile("d.yaml", "maxConcurency: 1\n"): "maxConcurency",
		} {
			_, err := entrega("dispatcher", "--kubeconfig="+sys.Kubeconfig, "--api-bind-address=0", "--metrics-bind-address=0",
				"--health-probe-bind-address=0", fresh, flags)
			Expect(err).To(HaveOccurred(), flags)
			_, said, _ := strings.Cut(err.Error(), "\n")
			Expect(said).To(And(ContainSubstring(words), Not(ContainSubstring("SECRET"))), flags)
		}
		Expect(os.ReadFile(notDatabase)).To(BeEquivalentTo(junk))
	})

	It("backs up a live store, copies it to PostgreSQL with ids and cursors, and finishes its deliveries there", func() {
		crm := newReceiver(200)
		shop.endpoint("crm", crm.URL, "paused: true")
		events := shop.publishMany("e", 10)
		cursor := open[[]event](shop.call("GET", "/events?order=asc&limit=4", ""), 200).NextCursor
		backup, postgres := filepath.Join(GinkgoT().TempDir(), "backup.db"), newPostgresDatabase()
		Expect(entrega("store", "copy", "--from", sys.Database, "--to", postgres)).Error().To(MatchError(ContainSubstring("stop the dispatcher")))
		must(entrega("store", "backup", "--database", sys.Database, "--to", backup))
		Expect(entrega("store", "backup", "--database", sys.Database, "--to", backup)).Error().To(MatchError(ContainSubstring("exists")))
		Expect(entrega("store", "copy", "--from", backup, "--to", postgres)).To(ContainSubstring("the counts agree"))

		restartWith([]string{"ENTREGA_DATABASE=" + postgres + "\n"}, "--database=")
		Expect(ids(get[[]event](shop, "/events?order=asc&cursor="+cursor), eventID)).To(Equal(ids(events[4:], eventID)))
		shop.patch("crm", "paused: false")
		for _, e := range events {
			Expect(shop.finished(e.DeliveryIDs[0]).Status).To(Equal("succeeded"))
		}
		Expect(crm.bodies()).To(ConsistOf(numbers(10)))
		Expect(entrega("store", "erase", "--database", postgres, "--namespace", shop.Namespace)).To(ContainSubstring("Erased 10 events"))
	})

	It("streams a backup, and leaves no file behind", func() {
		shop.publishMany("e", 3)
		backup := writeFile("streamed.db", must(entrega("store", "backup", "--database", sys.Database, "--to", "-")))
		Expect(entrega("store", "erase", "--database", backup, "--namespace", shop.Namespace)).To(ContainSubstring("Erased 3 events"))
		Expect(filepath.Glob(filepath.Join(filepath.Dir(sys.Database), "backup-*"))).To(BeEmpty())
	})

	It("erases one namespace from a live store", func() {
		other := newAccount()
		other.publish("e", "1")
		shop.publishMany("e", 3)
		Expect(entrega("store", "erase", "--database", sys.Database, "--namespace", shop.Namespace)).To(ContainSubstring("Erased 3 events"))
		Expect(get[[]event](shop, "/events")).To(BeEmpty())
		Expect(get[[]event](other, "/events")).To(HaveLen(1))
	})

	It("starts without its database, keeps discovery up, and serves once the database is back", func() {
		server := must(pgtest.NewPrivate(ctx))
		DeferCleanup(server.Close)
		url := must(server.NewDatabase(ctx))
		Expect(server.Stop()).To(Succeed())
		relaunchWith(nil, "--database="+url)
		for _, d := range sys.Dispatchers {
			Eventually(d.Alive).WithArguments(ctx).Should(Succeed())
			Expect(d.Ready(ctx)).NotTo(Succeed())
		}
		Expect(sys.WaitHistory(ctx)).To(Succeed())
		Expect(shop.call("POST", "/events", `{"field":"e","payload":1}`)).To(And(beRefusal(503), HaveField("Header", HaveKey("Retry-After"))))
		Expect(shop.tryKubectl("", "get", "deliveries")).Error().To(MatchError(ContainSubstring("ServiceUnavailable")))
		Expect(request("GET", sys.Dispatchers[0].MetricsURL, "").Body).To(ContainSubstring("entrega_store_up 0"))
		Expect(server.Start(ctx)).To(Succeed())
		Eventually(shop.call).WithArguments("POST", "/events", `{"field":"e","payload":1}`).Should(HaveField("Status", 202))
	})
})
