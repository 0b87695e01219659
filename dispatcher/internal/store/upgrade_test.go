package store_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/migrate"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/sqlite"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const firstPayload = "{\"z\":1,\r\n \"s\":\"€\\u0000\"}"

func isURL(address string) bool { return strings.Contains(address, "://") }

func tryUpgrade(address string, clk clock.Clock) (*migrate.Migration, error) {
	if isURL(address) {
		return migrate.OpenPostgres(ctx, address, migrate.Options{Clock: clk})
	}
	return migrate.OpenSQLite(ctx, address, migrate.Options{Clock: clk})
}

// beginUpgrade opens a store as a dispatcher does, with nothing running in the background.
func beginUpgrade(address string) (*replica, *migrate.Migration) {
	GinkgoHelper()
	m, err := tryUpgrade(address, clock.RealClock{})
	Expect(err).NotTo(HaveOccurred())
	return converting(m), m
}

func converting(m *migrate.Migration) *replica {
	r := over(m)
	r.ConvertOnDemand(m)
	return r
}

func upgrade(address string) *replica {
	GinkgoHelper()
	r, m := beginUpgrade(address)
	Expect(m.Finish(ctx)).To(Succeed())
	return r
}

// shows compares all but the spelling of the cursor, which must only lead to the same place.
func (r *replica) shows(want contents) {
	GinkgoHelper()
	got := r.contents()
	rest, end := r.feed(want.Cursor, 10)
	Expect(rest).To(BeEmpty())
	want.Cursor = end
	Expect(got).To(BeComparableTo(want))
}

// lengthen adds events to the shop in format 1's fixture, each delivered to the first event's endpoint.
// The fixture's positions put some of them astride the ends of the ranges that are converted.
func lengthen(address string, events int) {
	GinkgoHelper()
	from := fmt.Sprintf(` FROM (WITH RECURSIVE series (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM series WHERE i < %d)
		SELECT i, head + 3 * i AS at, head_at, CAST(1000000000000000000 + i AS text) || '0000000' AS ulid,
			(SELECT payload FROM events WHERE idempotency_key = 'first') AS payload, (SELECT number FROM endpoints WHERE name = 'crm') AS crm
		FROM series, namespaces WHERE name = 'shop') AS added;`, events-1)
	execute(address, `INSERT INTO events SELECT at + 1, 'evt_' || ulid, 'added', '', head_at, ulid, '', payload`+from+`
		INSERT INTO deliveries SELECT at + 2, 'whd_' || ulid, at + 1, crm, 'added', '', length(payload), 0, '',
			head_at, 0, 'succeeded', '', 0, 1, at + 3, head_at`+from+`
		INSERT INTO attempts SELECT at + 3, at + 2, 1, 0, head_at, 5, 200, 'ok', ''`+from+
		fmt.Sprintf(`UPDATE namespaces SET head = head + 3 * %d WHERE name = 'shop'`, events))
}

// interrupter is a clock that ends a context when the migration rests, which it does after each commit.
type interrupter struct {
	clock.RealClock

	rests int
	stop  context.CancelFunc
}

func (c *interrupter) After(time.Duration) <-chan time.Time {
	if c.rests--; c.rests == 0 {
		c.stop()
	}
	return time.After(0)
}

func format1IsGone(address string) {
	GinkgoHelper()
	if isURL(address) {
		execute(address, `CREATE TABLE format1_events (); CREATE TABLE format1_deliveries (); CREATE TABLE format1_attempts ()`)
	} else {
		Expect(filepath.Glob(address + ".format*")).To(BeEmpty())
	}
}

var _ = backends.Describe("An upgrade from format 1", func(empty func() string) {
	var address string
	var want contents
	BeforeEach(func() {
		address = empty()
		want = loadFormat("testdata/formats/001", address)
	})

	It("has what waits at once, finds ids and keys on demand, and refuses lists until the end", func() {
		r, m := beginUpgrade(address)
		for id, waiting := range want.Waiting {
			Expect(r.Queue.Waiting(ctx, id, queue.InOrder, 0, 100)).To(Equal(waiting))
		}
		first := r.publish(keyed("first", firstPayload))
		Expect(first.Repeated).To(BeTrue())
		Expect(first.DeliveryIDs).To(HaveLen(1))
		for _, d := range want.Deliveries {
			got, attempts, err := r.History.Delivery(ctx, shop, d.ID)
			Expect(got, err).To(Equal(d))
			Expect(attempts).To(Equal(want.Attempts[d.ID]))
		}
		Expect(r.History.Events(ctx, history.EventQuery{Scope: shop, Limit: 100})).Error().To(refusal(webhook.Unavailable))

		Expect(m.Finish(ctx)).To(Succeed())
		r.shows(want)
		format1IsGone(address)
	})

	It("erases an old event only once format 1, which has it too, is gone", func() {
		running, stop := context.WithCancel(ctx)
		defer stop()
		// The bank has the shortest history: one commit converts it, and one lowers its mark.
		m, err := tryUpgrade(address, &interrupter{rests: 2, stop: stop})
		Expect(err).NotTo(HaveOccurred())
		m.Run(running)
		r, erased := converting(m), want.Events[0]
		Expect(r.History.Events(ctx, history.EventQuery{Scope: shop, Limit: 100})).Error().To(refusal(webhook.Unavailable))
		Expect(r.EraseEvent(ctx, "bank", erased.ID)).To(refusal(webhook.Unavailable))
		Expect(m.Finish(ctx)).To(Succeed())
		Expect(r.EraseEvent(ctx, "bank", erased.ID)).To(Succeed())
		Expect(r.EraseEvent(ctx, "bank", erased.ID)).To(refusal(webhook.NotFound))
		Expect(r.contents().Events).To(Equal(want.Events[1:]))
	})

	It("converts everything once, however often it is stopped and however many replicas share it", func() {
		const added = 6000
		lengthen(address, added)
		replicas := 1
		if isURL(address) {
			replicas = 3
		}
		for range 4 {
			together(replicas, func(i int) {
				running, stop := context.WithCancel(ctx)
				defer stop()
				m, err := tryUpgrade(address, &interrupter{rests: 4 + i, stop: stop})
				Expect(err).NotTo(HaveOccurred())
				m.Run(running)
				Expect(m.Close()).To(Succeed())
			})
		}
		r := upgrade(address)
		all := r.list(history.DeliveryQuery{})
		Expect(all).To(HaveLen(added + len(want.Deliveries)))
		Expect(all[added:]).To(Equal(want.Deliveries))
		Expect(ids(r.list(history.DeliveryQuery{Field: "added"}))).To(Equal(ids(all[:added])))
		Expect(ids(r.list(history.DeliveryQuery{EndpointName: "crm"}))[:added]).To(Equal(ids(all[:added])))
		fed, _ := r.feed(want.Cursor, 1000)
		Expect(fed).To(HaveLen(added))
		Expect(r.count(`postings AS a JOIN postings AS b USING (term) WHERE a.first_entry < b.first_entry AND a.last_entry >= b.first_entry`)).To(BeZero())
		format1IsGone(address)
	})

	It("is left to the dispatcher by commands that run beside one", func() {
		openConverted := migrate.OpenConvertedSQLite
		if isURL(address) {
			openConverted = migrate.OpenConvertedPostgres
		}
		Expect(openConverted(ctx, address)).Error().To(MatchError(ContainSubstring("has format 1")))
		execute(address, `SELECT head_at FROM namespaces`)
		_, m := beginUpgrade(address)
		Expect(openConverted(ctx, address)).Error().To(MatchError(ContainSubstring("still being converted")))
		Expect(m.Finish(ctx)).To(Succeed())
		db, err := openConverted(ctx, address)
		Expect(err).NotTo(HaveOccurred())
		Expect(db.Close()).To(Succeed())
	})

	It("is refused, with the store as it was, if it might not fit", func() {
		limited := address + "&entrega_max_bytes=1000000"
		if !isURL(address) {
			limited = address
			outgrowDisk(address)
		}
		Expect(tryUpgrade(limited, clock.RealClock{})).Error().To(MatchError(MatchRegexp(`needs \d+ MiB of free space, and there are \d+ MiB`)))
		execute(address, `UPDATE namespaces SET head_at = (SELECT max(created_at) FROM events)`)
		if !isURL(address) {
			Expect(filepath.Glob(address + ".format*")).To(BeEmpty())
		}
	})
})

var _ = Describe("A PostgreSQL store of format 1", func() {
	It("is upgraded although an old replica's read deadlocks with the upgrade", func() {
		url := backends.Postgres()
		want := loadFormat("testdata/formats/001", url)
		db, err := sql.Open("pgx", url)
		Expect(err).NotTo(HaveOccurred())
		defer db.Close()
		old, err := db.BeginTx(ctx, nil)
		Expect(err).NotTo(HaveOccurred())
		// The longer timeout leaves it to the upgrade to notice the deadlock.
		Expect(old.ExecContext(ctx, `SET LOCAL deadlock_timeout = '1h'; SELECT FROM attempts`)).Error().NotTo(HaveOccurred())
		together(2, func(i int) {
			if i == 0 {
				upgrade(url).shows(want)
				return
			}
			Eventually(func() (waiting int, err error) {
				err = old.QueryRowContext(ctx, `SELECT count(*) FROM pg_locks WHERE relation = 'attempts'::regclass AND NOT granted`).Scan(&waiting)
				return waiting, err
			}).Should(BeNumerically(">", 0))
			Expect(old.ExecContext(ctx, `SELECT FROM namespaces, deliveries`)).Error().NotTo(HaveOccurred())
			Expect(old.Commit()).To(Succeed())
		})
	})
})

// outgrowDisk makes a SQLite file larger than its whole disk, with pages that take no space.
func outgrowDisk(path string) {
	GinkgoHelper()
	const pageSize, pageCountOffset = 4096, 28
	var disk unix.Statfs_t
	Expect(unix.Statfs(path, &disk)).To(Succeed())
	pages := int64(disk.Blocks)*int64(disk.Bsize)/pageSize + 1 //nolint:unconvert // its type differs between systems
	content := read(path)
	binary.BigEndian.PutUint32(content[pageCountOffset:], uint32(pages))
	Expect(os.WriteFile(path, content, 0o600)).To(Succeed())
	Expect(os.Truncate(path, pages*pageSize)).To(Succeed())
}

var _ = Describe("A SQLite file of format 1", func() {
	var path string
	var want contents
	BeforeEach(func() {
		path = backends.SQLite()
		want = loadFormat("testdata/formats/001", path)
	})

	It("is upgraded after a kill just before the new file took its place", func() {
		Expect(os.WriteFile(path+".format2", []byte("half a file"), 0o600)).To(Succeed())
		Expect(os.WriteFile(path+".format2-wal", []byte("half a log"), 0o600)).To(Succeed())
		Expect(os.Link(path, path+".format1")).To(Succeed())
		upgrade(path).shows(want)
		format1IsGone(path)
	})

	It("is not given up for lost if it is missing in mid-upgrade", func() {
		r, _ := beginUpgrade(path)
		Expect(r.close()).To(Succeed())
		Expect(os.Rename(path+".format1", path+".away")).To(Succeed())
		Expect(tryUpgrade(path, clock.RealClock{})).Error().To(MatchError(ContainSubstring(path + ".format1")))
		Expect(os.Rename(path+".away", path+".format1")).To(Succeed())
		upgrade(path).shows(want)
	})

	It("can be backed up before the upgrade but not during it, and restored in its own format", func() {
		Expect(migrate.Backup(ctx, path, path+".before")).To(Succeed())
		r, _ := beginUpgrade(path)
		Expect(migrate.Backup(ctx, path, path+".during")).To(MatchError(ContainSubstring("still being converted")))
		Expect(path + ".during").NotTo(BeAnExistingFile())
		Expect(sqlite.Backup(ctx, path, path+".during")).To(Succeed())
		r.publish(event("later"))
		Expect(r.close()).To(Succeed())

		Expect(migrate.Restore(ctx, path, bytes.NewReader(read(path+".during")), false)).Error().To(MatchError(ContainSubstring("lacks part")))
		Expect(migrate.Restore(ctx, path, bytes.NewReader(read(path+".before")), false)).To(BeFalse())
		Expect(read(path)).To(Equal(read(path + ".before")))
		format1IsGone(path)
		upgrade(path).shows(want)
	})
})

var _ = Describe("Restoring a SQLite store", func() {
	var path string
	var backup []byte
	var want contents
	var r *replica
	BeforeEach(func() {
		path = backends.SQLite()
		r = upgrade(path)
		r.populate()
		want = r.contents()
		Expect(migrate.Backup(ctx, path, path+".backup")).To(Succeed())
		backup = read(path + ".backup")
		r.publish(event("later"))
	})

	It("waits for the next start if it may, and does not let the old log spoil the backup", func() {
		Expect(migrate.Restore(ctx, path, bytes.NewReader(backup), false)).Error().To(MatchError(sqlite.ErrInUse))
		Expect(migrate.Restore(ctx, path, bytes.NewReader(backup), true)).To(BeTrue())
		Expect(r.contents().Events).To(HaveLen(len(want.Events) + 1))
		log := read(path + "-wal")
		Expect(r.close()).To(Succeed())
		Expect(os.WriteFile(path+"-wal", log, 0o600)).To(Succeed())

		r = upgrade(path)
		Expect(r.contents()).To(Equal(want))
		r.publish(event("kept"))
		Expect(r.close()).To(Succeed())
		Expect(upgrade(path).contents().Events).To(HaveLen(len(want.Events) + 1))
	})

	It("refuses, with the cause, what is not a whole backup", func() {
		want = r.contents()
		Expect(r.close()).To(Succeed())
		damaged := bytes.Clone(backup)
		clear(damaged[len(damaged)-4096:])
		execute(path+".backup", `INSERT INTO entrega_migrations (version_id, is_applied) VALUES (999, true)`)
		for cause, content := range map[string][]byte{
			"it is empty": nil, "no SQLite file": bytes.Repeat([]byte("my notes\n"), 100), "cut short": backup[:len(backup)/2],
			"it is damaged": damaged, "format 999": read(path + ".backup"),
		} {
			Expect(migrate.Restore(ctx, path, bytes.NewReader(content), true)).Error().To(MatchError(ContainSubstring(cause)))
		}
		Expect(filepath.Glob(path + ".incoming*")).To(BeEmpty())
		Expect(upgrade(path).contents()).To(Equal(want))
	})
})
