package store_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/ledger"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/postgres"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/queue"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/sqlite"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// contents is everything that a store shows.
type contents struct {
	Events     []webhook.Event
	Deliveries []webhook.Delivery
	Attempts   map[string][]webhook.Attempt
	Endpoints  map[string]webhook.EndpointState
	Waiting    map[string][]queue.Ticket
	// Cursor is the end of the shop's feed.
	Cursor string
}

func (r *replica) contents() contents {
	GinkgoHelper()
	events, err := r.History.Events(ctx, history.EventQuery{Limit: 10_000})
	Expect(err).NotTo(HaveOccurred())
	deliveries, err := r.History.Deliveries(ctx, history.DeliveryQuery{Limit: 10_000})
	Expect(err).NotTo(HaveOccurred())
	c := contents{
		Events: events.Items, Deliveries: deliveries.Items, Attempts: map[string][]webhook.Attempt{},
		Endpoints: map[string]webhook.EndpointState{}, Waiting: map[string][]queue.Ticket{},
	}
	for _, d := range c.Deliveries {
		_, c.Attempts[d.ID], err = r.History.Delivery(ctx, webhook.Scope{Namespace: d.Namespace}, d.ID)
		Expect(err).NotTo(HaveOccurred())
		c.Endpoints[d.EndpointID] = r.state(&webhook.Endpoint{EndpointLifecycle: webhook.EndpointLifecycle{ID: d.EndpointID}})
		c.Waiting[d.EndpointID], err = r.Queue.Waiting(ctx, d.EndpointID, queue.InOrder, 0, 10_000)
		Expect(err).NotTo(HaveOccurred())
	}
	_, c.Cursor = r.feed("", 100)
	return c
}

// populate gives a store one of everything.
func (r *replica) populate() {
	GinkgoHelper()
	crm, acme := newEndpoint("crm"), newEndpoint("acme")
	acme.Tenant, crm.URL = "açme", "https://crm.example.com/old"
	r.answer(crm, r.publish(keyed("first", firstPayload, crm)).DeliveryIDs[0], 500, 200)
	crm.URL = "https://crm.example.com/new"
	exhausted := r.publish(tagged(event("messages", crm), "order:81723", "são paulo")).DeliveryIDs[0]
	r.answer(crm, exhausted, 503, 500)
	r.clock.Step(time.Minute)
	Expect(r.Copier.Redeliver(ctx, shop, exhausted, crm.EndpointLifecycle)).Error().NotTo(HaveOccurred())
	r.answer(crm, r.deliver(crm), 429)
	Expect(r.Meter.RollUp(ctx)).To(Succeed())
	r.deliver(acme)
	r.disable(acme)
	Expect(r.Queue.Sweep(ctx)).Error().NotTo(HaveOccurred())
	r.reactivate(acme)
	recovered, err := r.Copier.Recover(ctx, queue.Recovery{Endpoint: acme, Limit: 1})
	Expect(recovered.Created, err).To(Equal(1))
	unmatched := event("unmatched")
	unmatched.Internal = true
	Expect(r.Publisher.Publish(ctx, "bank", []webhook.Publication{unmatched})).To(HaveLen(1))
}

// fixtureIdentity is the shop's, from format 3 on.
const fixtureIdentity = "THEIDENTITYOFTHEFIXTURE"

var internalField = history.FieldKey{Namespace: "shop", Field: "fraud.flagged"}

// populateFormat3 adds the records that contents does not show.
func (r *replica) populateFormat3() {
	GinkgoHelper()
	r.bind("uid", fixtureIdentity)
	r.suspend("globex", true)
	record := history.FieldRecord{FieldKey: internalField, Internal: true, TypeUID: "uid", TypeCreatedAt: start, TypeGeneration: 1}
	Expect(r.FieldRecords.Save(ctx, "shop", []history.FieldRecord{record})).To(Succeed())
}

func (r *replica) showsFormat3() {
	GinkgoHelper()
	Expect(r.Namespaces.Check(ctx, "shop", ledger.Evidence{UID: "uid"})).To(HaveField("Identity", fixtureIdentity))
	Expect(r.offer()).To(HaveKeyWithValue(int64(0), ConsistOf(HaveField("Subject", "globex"))))
	Expect(r.FieldRecords.Read(ctx, nil)).To(HaveField("Records", HaveKeyWithValue(internalField, HaveField("Internal", true))))
}

func tagged(p webhook.Publication, tags ...string) webhook.Publication {
	p.Tags = tags
	return p
}

func driverOf(address string) string {
	if isURL(address) {
		return "pgx"
	}
	return "sqlite"
}

// execute runs SQL on a database, without the store.
func execute(address, script string) {
	GinkgoHelper()
	db, err := sql.Open(driverOf(address), address)
	Expect(err).NotTo(HaveOccurred())
	defer db.Close()
	Expect(db.ExecContext(ctx, script)).Error().NotTo(HaveOccurred())
}

func read(path string) []byte {
	GinkgoHelper()
	text, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	return text
}

// loadFormat fills an empty database from a directory of testdata/formats, and returns what it should show.
func loadFormat(dir, address string) (want contents) {
	GinkgoHelper()
	dump := "sqlite.sql"
	if isURL(address) {
		dump = "postgres.sql"
	}
	execute(address, string(read(filepath.Join(dir, dump))))
	Expect(json.Unmarshal(read(filepath.Join(dir, "contents.json")), &want)).To(Succeed())
	if filepath.Base(dir) < "003" {
		// These formats kept no count of successes.
		for id, state := range want.Endpoints {
			state.SuccessesUncounted = true
			want.Endpoints[id] = state
		}
	}
	return want
}

// Each directory of testdata/formats has a dump of both databases in one format, and what they showed
// when it was written. One that has been released is never rewritten.
var _ = backends.Describe("Every released format", func(empty func() string) {
	It("opens whole, and goes on from where it was", func() {
		migrations, err := filepath.Glob("sqlite/migrations/*.sql")
		Expect(err).NotTo(HaveOccurred())
		formats, err := filepath.Glob("testdata/formats/*")
		Expect(formats, err).To(HaveLen(len(migrations)))
		for _, dir := range formats {
			address := empty()
			want := loadFormat(dir, address)
			r := upgrade(address)
			r.shows(want)
			if filepath.Base(dir) >= "003" {
				r.showsFormat3()
			}
			Expect(r.publish(keyed("first", firstPayload)).Repeated).To(BeTrue())
			Expect(r.Queue.Orphans(ctx)).To(HaveLen(2))
			next := r.publish(event("next"))
			seen, _ := r.feed(want.Cursor, 10)
			Expect(seen).To(ConsistOf(next.EventID))
		}
	})
})

var _ = Describe("A store that cannot be used", func() {
	const newer = `INSERT INTO entrega_migrations (version_id, is_applied) VALUES (999, true)`

	It("is refused if a newer release wrote it, and a file is left untouched", func() {
		path, url := backends.SQLite(), backends.Postgres()
		for _, address := range []string{path, url} {
			Expect(storetest.Open(address).Close()).To(Succeed())
			execute(address, newer)
		}
		before := read(path)
		Expect(sqlite.Open(ctx, path)).Error().To(MatchError(ContainSubstring("format 999, written by a newer Entrega")))
		Expect(read(path)).To(Equal(before))
		Expect(postgres.Open(ctx, url)).Error().To(MatchError(ContainSubstring("format 999, written by a newer Entrega")))
	})

	It("is refused with the cause if the file is no database, a directory or nowhere", func() {
		path := backends.SQLite()
		Expect(os.WriteFile(path, []byte(strings.Repeat("my notes\n", 100)), 0o600)).To(Succeed())
		Expect(sqlite.Open(ctx, path)).Error().To(MatchError(And(ContainSubstring(path), ContainSubstring("not a database"))))
		Expect(string(read(path))).To(Equal(strings.Repeat("my notes\n", 100)))
		Expect(sqlite.Open(ctx, filepath.Dir(path))).Error().To(MatchError(ContainSubstring("is a directory")))
		Expect(sqlite.Open(ctx, path+".d/entrega.db")).Error().To(MatchError(os.ErrNotExist))
	})

	It("is refused without the password if the URL is bad", func() {
		for _, url := range []string{"postgres://u:hunter2%zz@127.0.0.1/db", "postgres://u:hunter2/x@127.0.0.1/db", "postgres://u:hunter2@127.0.0.1/db?sslmode=no"} {
			Expect(postgres.Open(ctx, url)).Error().To(MatchError(Not(ContainSubstring("hunter2"))))
		}
	})

	It("is refused to a second dispatcher on one file, by any name", func() {
		path := filepath.Join(filepath.Dir(backends.SQLite()), "a b?c#%20.db")
		open(path)
		Expect(os.Symlink(path, path+".link")).To(Succeed())
		second := storetest.Open(path + ".link")
		defer second.Close()
		Expect(second.Join(ctx)).Error().To(MatchError(ContainSubstring("another dispatcher is using " + path)))
	})
})

var _ = Describe("Moving a store", func() {
	var path string
	var r *replica
	BeforeEach(func() {
		path = backends.SQLite()
		r = open(path)
		r.populate()
	})

	It("backs up a live file, and never over another", func() {
		Expect(sqlite.Backup(ctx, path, path+".backup")).To(Succeed())
		Expect(open(path + ".backup").contents()).To(Equal(r.contents()))
		Expect(sqlite.Backup(ctx, path, path+".backup")).To(MatchError(os.ErrExist))
	})

	It("copies everything to an empty PostgreSQL database, or nothing", func() {
		for range 9 {
			r.publishMany(500, event("filler"))
		}
		target, copied := storetest.Open(backends.Postgres()), map[string]int64{}
		interrupted, interrupt := context.WithCancel(ctx)
		Expect(store.Copy(interrupted, r.db, target, func(table string, _, _ int64) {
			if table == "entries" {
				interrupt()
			}
		})).To(MatchError(context.Canceled))

		progress := func(table string, n, _ int64) { copied[table] = n }
		Expect(store.Copy(ctx, r.db, target, progress)).To(Succeed())
		Expect(copied).To(And(HaveKeyWithValue("entries", BeEquivalentTo(4507)), HaveKeyWithValue("failed_attempts", BeEquivalentTo(4))))
		Expect(store.Copy(ctx, r.db, target, progress)).To(MatchError(ContainSubstring("already holds data")))
		Expect(over(target).contents()).To(Equal(r.contents()))
	})
})
