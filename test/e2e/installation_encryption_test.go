package e2e_test

import (
	"crypto/rand"
	"database/sql"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	_ "modernc.org/sqlite"

	"github.com/entrega-dev/entrega/internal/testenv"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
)

// plantedParts are what plant publishes or has a receiver answer, each followed by a mark.
var plantedParts = []string{"PAYLOAD-", "TAG-", "KEY-", "RESPONSE-", "HEADER-", "QUOTED-"}

// storedCopies returns, by name, the bytes of everything in which a database's content comes to rest.
func storedCopies(database string) map[string]string {
	GinkgoHelper()
	if strings.HasPrefix(database, "postgres") {
		return map[string]string{"pg_dump": must(testenv.Output(exec.CommandContext(ctx, must(programs.PostgresClient("pg_dump")), database)))}
	}
	return map[string]string{
		"the file and its log": string(must(os.ReadFile(database))) + string(must(os.ReadFile(database+"-wal"))),
		"store backup":         must(entrega("store", "backup", "--database", database, "--to", "-")),
	}
}

// readableParts returns, for each stored copy, the planted parts that it holds. pg_dump writes bytes in hexadecimal.
func readableParts(database, mark string) map[string][]string {
	GinkgoHelper()
	found := map[string][]string{}
	for name, content := range storedCopies(database) {
		found[name] = nil
		for _, part := range plantedParts {
			if strings.Contains(content, part+mark) || strings.Contains(content, hex.EncodeToString([]byte(part+mark))) {
				found[name] = append(found[name], part)
			}
		}
	}
	return found
}

func addKeyFile(dir, name string) {
	GinkgoHelper()
	key := base64.StdEncoding.EncodeToString([]byte((rand.Text() + rand.Text())[:32]))
	Expect(os.WriteFile(filepath.Join(dir, name), []byte(key+"\n"), 0o600)).To(Succeed())
}

// rollOut restarts the dispatchers in turn, with more flags. Unlike restartWith it has no way back, since an encrypted
// store has none, so it must follow a restartWith that has given them a database of the spec's own.
func rollOut(flags ...string) {
	GinkgoHelper()
	for _, d := range sys.Dispatchers {
		Expect(d.Stop()).To(Succeed())
		d.Args = slices.Concat(d.Args, flags)
		Expect(d.Start(ctx)).To(Succeed())
	}
}

// fullPipe returns a file to which any write blocks.
func fullPipe() *os.File {
	GinkgoHelper()
	r, w, err := os.Pipe()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(r.Close)
	DeferCleanup(w.Close)
	for written := 0; written == 0; {
		Expect(w.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))).To(Succeed())
		written, err = w.Write(make([]byte, 4<<20))
		Expect(err).To(MatchError(os.ErrDeadlineExceeded))
	}
	return w
}

var _ = Describe("Encryption at rest", Label("installation"), onBothPrograms, func() {
	publishPlanted := func(mark string) reply {
		return shop.call("POST", "/events", fmt.Sprintf(`{"field":"planted","payload":{"a":"PAYLOAD-%s","b":"QUOTED-%[1]s"},"tags":["TAG-%[1]s"]}`, mark),
			"Idempotency-Key", "KEY-"+mark)
	}
	plant := func(mark string) event {
		GinkgoHelper()
		e := open[event](publishPlanted(mark), 202).Data
		for _, id := range e.DeliveryIDs {
			shop.finished(id)
		}
		return e
	}
	expectShown := func(mark string, e event) {
		GinkgoHelper()
		shown := shop.call("GET", "/events/"+e.ID, "").Body
		for _, id := range e.DeliveryIDs {
			shown += shop.call("GET", deliveriesPath+"/"+id, "").Body
		}
		for _, part := range plantedParts {
			Expect(shown).To(ContainSubstring(part + mark))
		}
		for _, filter := range []string{"q=PAYLOAD-", "tag=TAG-", "idempotencyKey=KEY-"} {
			Expect(get[[]event](shop, "/events?"+filter+mark)).To(ConsistOf(HaveField("ID", e.ID)), filter)
		}
		Expect(publishPlanted(mark).Body).To(ContainSubstring(e.ID))
	}
	awaitKey := func(name string) {
		GinkgoHelper()
		for _, d := range sys.Dispatchers {
			Eventually(func() string { return request("GET", d.MetricsURL, "").Body }).Should(ContainSubstring(`entrega_encryption_key_current{key="` + name + `"} 1`))
		}
	}

	It("leaves no planted text in the database or a backup, through a killed conversion and a rotation", func() {
		database, driver, keys := filepath.Join(GinkgoT().TempDir(), "entrega.db"), "sqlite", GinkgoT().TempDir()
		if strings.HasPrefix(sys.Database, "postgres") {
			database, driver = newPostgresDatabase(), "pgx"
		}
		restartWith(nil, "--database="+database)
		crm := newReceiver(200)
		crm.handle(func(w http.ResponseWriter, a arrival) {
			_, rest, _ := strings.Cut(a.Body, "PAYLOAD-")
			mark, _, _ := strings.Cut(rest, `"`)
			w.Header().Set("X-Request-Id", "HEADER-"+mark)
			_, _ = fmt.Fprint(w, "RESPONSE-"+mark)
		})
		shop.endpoint("crm", crm.URL, "events: [planted]")
		shop.endpoint("filtered", crm.URL, "events: [planted]", `filter: "payload[payload.b] == 1"`)
		const filler = 500
		shop.publishMany("filler", filler)
		planted := map[string]event{"PLAIN": plant("PLAIN")}
		Expect(readableParts(database, "PLAIN")).To(HaveEach(plantedParts))

		By("giving the dispatchers a key, one at a time")
		addKeyFile(keys, "2027-01")
		encrypt := []string{"store", "encrypt", "--database", database, "--encryption-keys", keys}
		Expect(entrega(encrypt...)).Error().To(MatchError(ContainSubstring("restart every dispatcher")))
		rollOut("--encryption-keys=" + keys)
		awaitKey("2027-01")

		By("killing a dispatcher and the command, which cannot report the progress of its first step and so goes no further")
		command := exec.CommandContext(ctx, must(programs.Built("entrega")), encrypt...)
		command.Stderr = fullPipe()
		Expect(command.Start()).To(Succeed())
		DeferCleanup(func() { _ = command.Process.Kill() })
		db := must(sql.Open(driver, database))
		DeferCleanup(db.Close)
		Eventually(func() (converted int, err error) {
			err = db.QueryRowContext(ctx, `SELECT count(*) FROM entries WHERE length(payload) > 20 AND field = 'filler'`).Scan(&converted)
			return converted, err
		}).ShouldNot(BeZero())
		Expect(db.Close()).To(Succeed())
		sys.Dispatchers[0].Kill()
		Expect(command.Process.Kill()).To(Succeed())
		Expect(command.Wait()).To(MatchError(ContainSubstring("killed")))
		Expect(sys.Dispatchers[0].Start(ctx)).To(Succeed())
		Expect(readableParts(database, "PLAIN")).To(HaveEach(plantedParts))
		expectShown("PLAIN", planted["PLAIN"])

		By("running the command again")
		Expect(entrega(encrypt...)).To(MatchRegexp(`Encrypted 301 events and \d attempts`))
		planted["FIRST"] = plant("FIRST")
		for mark := range planted {
			Expect(readableParts(database, mark)).To(HaveEach(BeEmpty()), mark)
		}

		By("rotating, and then taking the first key away")
		addKeyFile(keys, "2027-02")
		awaitKey("2027-02")
		planted["SECOND"] = plant("SECOND")
		Expect(os.Remove(filepath.Join(keys, "2027-01"))).To(Succeed())
		rollOut()
		for mark, e := range planted {
			Expect(readableParts(database, mark)).To(HaveEach(BeEmpty()), mark)
			expectShown(mark, e)
		}
		Expect(get[[]event](shop, "/events?field=filler&q=499")).To(HaveLen(1))

		By("starting without the key")
		others, empty := GinkgoT().TempDir(), GinkgoT().TempDir()
		addKeyFile(others, "2027-03")
		for _, d := range sys.Dispatchers {
			Expect(d.Stop()).To(Succeed())
		}
		for dir, cause := range map[string]string{"": `"2027-02"; name its directory`, others: `"2027-02", which is missing`, empty: "holds no key file"} {
			Expect(entrega("dispatcher", "--kubeconfig="+sys.Kubeconfig, "--api-bind-address=0", "--metrics-bind-address=0", "--health-probe-bind-address=0",
				"--database="+database, "--encryption-keys="+dir)).Error().To(MatchError(ContainSubstring(cause)))
		}
	})
})
