package store_test

import (
	cryptorand "crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/encryption"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// keyDir is a directory of key files.
type keyDir string

func newKeyDir(names ...string) keyDir {
	dir := keyDir(GinkgoT().TempDir())
	for _, name := range names {
		dir.add(name)
	}
	return dir
}

func (d keyDir) path(name string) string { return filepath.Join(string(d), name) }

func (d keyDir) add(name string) {
	GinkgoHelper()
	Expect(os.WriteFile(d.path(name), []byte(base64.StdEncoding.EncodeToString([]byte((cryptorand.Text() + cryptorand.Text())[:32]))), 0o600)).To(Succeed())
}

func (d keyDir) copyFrom(other keyDir, name string) keyDir {
	GinkgoHelper()
	Expect(os.WriteFile(d.path(name), read(other.path(name)), 0o600)).To(Succeed())
	return d
}

func (d keyDir) begin(s *store.Store) {
	GinkgoHelper()
	Expect(s.Keys.Begin(ctx, string(d))).To(Succeed())
}

func (d keyDir) open(address string) *replica { return over(storetest.Open(address), d.begin) }

// refusalOf returns the error with which a dispatcher that has the keys would stop at its start.
func (d keyDir) refusalOf(address string) error {
	s := store.New(storetest.Open(address), clock.RealClock{})
	defer s.Close()
	return s.Keys.Begin(ctx, string(d))
}

// refreshKeys gives replicas enough turns to agree.
func refreshKeys(replicas ...*replica) {
	GinkgoHelper()
	for range 3 {
		for _, r := range replicas {
			Expect(r.Keys.Refresh(ctx)).To(Succeed())
		}
	}
}

func (r *replica) encrypt() encryption.Converted {
	GinkgoHelper()
	converted, err := r.Encrypter.Convert(ctx, func(encryption.Converted, time.Duration) {})
	Expect(err).NotTo(HaveOccurred())
	return converted
}

// plantedParts are what plant stores, each followed by its mark.
var plantedParts = []string{"PAYLOAD-", "TAG-", "KEY-", "BODY-", "HEADER-", "TRANSPORT-", "FILTER-", "TRANSFORM-", "ACCEPTED-"}

// plant stores a mark in each place that must be encrypted.
func (r *replica) plant(tenant, mark string) webhook.Receipt {
	GinkgoHelper()
	var to []*webhook.Endpoint
	for _, name := range []string{"failing", "filtered", "transformed", "healthy"} {
		ep := newEndpoint(name + tenant + strings.ToLower(mark))
		ep.Tenant = tenant
		to = append(to, ep)
	}
	p := tagged(keyed("KEY-"+mark, `"PAYLOAD-`+mark+`"`, to...), "TAG-"+mark)
	p.Targets[1].Error, p.Targets[1].Digests = "Filter evaluation failed: FILTER-"+mark, &webhook.ExpressionDigests{Filter: 1}
	receipt := r.publish(p)
	failed, accepted := r.outcome(to[0], receipt.DeliveryIDs[0], 1, 500), r.outcome(to[3], receipt.DeliveryIDs[3], 1, 200)
	failed.Attempt.ResponseBody, failed.Attempt.Error, accepted.Attempt.ResponseBody = "BODY-"+mark, "TRANSPORT-"+mark, "ACCEPTED-"+mark
	failed.Attempt.ResponseHeaders = failed.Attempt.ResponseHeaders.With("x-reason", "HEADER-"+mark)
	Expect(r.Queue.Record(ctx, failed)).To(Succeed())
	Expect(r.Queue.Record(ctx, accepted)).To(Succeed())
	Expect(r.Queue.Reject(ctx, r.grant(to[2]).Lease, to[2], r.job(receipt.DeliveryIDs[2]).Position, "TRANSFORM-"+mark)).To(Succeed())
	Expect(r.Copier.RedeliverOnce(ctx, shop, receipt.DeliveryIDs[0], "AGAIN-"+mark, to[0].EndpointLifecycle)).Error().NotTo(HaveOccurred())
	Expect(r.IndexAll(ctx, "shop")).To(Succeed())
	return receipt
}

// showsPlanted checks that all of what plant has stored is read, found and repeated.
func (r *replica) showsPlanted(tenant, mark string, receipt webhook.Receipt) {
	GinkgoHelper()
	event, err := r.History.Event(ctx, shop, receipt.EventID)
	Expect(err).NotTo(HaveOccurred())
	shown := fmt.Sprint(string(event.Payload), event.Tags, event.IdempotencyKey)
	for _, id := range receipt.DeliveryIDs {
		d, attempts, err := r.History.Delivery(ctx, shop, id)
		Expect(err).NotTo(HaveOccurred())
		shown += fmt.Sprint(d, attempts)
	}
	for _, part := range plantedParts {
		Expect(shown).To(ContainSubstring(part + mark))
	}
	failing := r.delivery(receipt.DeliveryIDs[0])
	Expect(r.Endpoints.EndpointStatesByID(ctx, []string{failing.EndpointID})).To(ConsistOf(HaveField("LastFailure.Error", "TRANSPORT-"+mark)))
	for _, q := range []history.EventQuery{{Tag: "TAG-" + mark}, {IdempotencyKey: "KEY-" + mark}, {IdempotencyKey: "KEY-" + mark, Tenant: tenant}, {Text: "PAYLOAD-" + mark}} {
		r.finds(q, receipt.EventID)
	}
	again := tagged(keyed("KEY-"+mark, `"PAYLOAD-`+mark+`"`), "TAG-"+mark)
	again.Tenant = tenant
	Expect(r.publish(again)).To(And(HaveField("EventID", receipt.EventID), HaveField("Repeated", true)))
	_, repeated, err := r.Copier.Redelivered(ctx, shop, &failing, "AGAIN-"+mark)
	Expect(repeated, err).To(BeTrue())
}

// readable returns what a dump gives away of a planted mark: its texts, and the hashes that would confirm a guess.
func readable(address, tenant, mark string) (found []string) {
	GinkgoHelper()
	dump := dumpSQLite
	if isURL(address) {
		dump = dumpPostgres
	}
	content := strings.ToLower(dump(address))
	signs := map[string]string{
		"key's hash":        fmt.Sprint(schema.KeyHash("shop", tenant, "KEY-"+mark)),
		"redelivery's hash": fmt.Sprint(schema.RedeliveryKeyHash("shop", tenant, "AGAIN-"+mark)),
		"tag's hash":        fmt.Sprint(schema.SQL{}.PostingsOf([]schema.Entry{{Position: 1<<44 + 1, Tags: []string{"TAG-" + mark}}})[0].Term),
	}
	for _, part := range plantedParts {
		signs[part] = part + mark
	}
	for name, sign := range signs {
		if strings.Contains(content, strings.ToLower(sign)) || strings.Contains(content, hex.EncodeToString([]byte(sign))) {
			found = append(found, name)
		}
	}
	return found
}

func beKeyError(words string, fatal bool) types.GomegaMatcher {
	return MatchError(func(err error) bool {
		lacking, is := errors.AsType[*encryption.KeyError](err)
		return is && lacking.Fatal == fatal && strings.Contains(err.Error(), words)
	}, fmt.Sprintf("a KeyError with %q, fatal: %t", words, fatal))
}

var _ = backends.Describe("An encrypted store", func(empty func() string) {
	var address string
	var keys keyDir
	BeforeEach(func() { address, keys = empty(), newKeyDir("2027-01") })

	It("hides new rows at once and older ones once they are converted, and shows and finds both", func() {
		r := open(address)
		old := r.plant("acme", "OLD")
		Expect(r.Encrypter.Convert(ctx, nil)).Error().To(MatchError(ContainSubstring("restart every dispatcher with --encryption-keys")))
		Expect(r.close()).To(Succeed())

		r = keys.open(address)
		fresh := r.plant("acme", "NEW")
		Expect(readable(address, "acme", "OLD")).To(HaveLen(len(plantedParts) + 3))
		Expect(readable(address, "acme", "NEW")).To(BeEmpty())
		for _, want := range []encryption.Converted{{Events: 1, Attempts: 4}, {}} {
			r.showsPlanted("acme", "OLD", old)
			r.showsPlanted("acme", "NEW", fresh)
			Expect(r.encrypt()).To(Equal(want))
			Expect(readable(address, "acme", "OLD")).To(BeEmpty())
		}
	})

	It("lists and queues as a plain model does, across the start of encryption, a rotation and a conversion", func() {
		m := &model{replica: open(address), random: rand.New(rand.NewPCG(3, 4))}
		for i, tenant := range []string{"", "acme", "acme", "globex"} {
			ep := newEndpoint(fmt.Sprint(i))
			ep.Tenant, ep.Policy.AfterFailures = tenant, 0
			m.endpoints = append(m.endpoints, ep)
		}
		index := func() { Expect(m.IndexAll(ctx, "shop")).To(Succeed()) }
		for range 10 {
			m.publishOne()
		}
		for _, change := range []func(){
			func() {},
			func() {
				now := m.clock.Now()
				Expect(m.close()).To(Succeed())
				m.replica = keys.open(address)
				m.clock.SetTime(now)
				for _, ep := range m.endpoints {
					Expect(m.Queue.Acquire(ctx, ep.EndpointLifecycle)).To(Succeed())
				}
			},
			func() { keys.add("2027-02"); refreshKeys(m.replica) },
			func() { Expect(m.encrypt().Events).NotTo(BeZero()) },
		} {
			change()
			for range 60 {
				pick(m, m.publishOne, m.publishOne, m.publishOne, m.answerSome, m.redeliverOne, m.checkLists, m.checkLists, pick(m, index, m.eraseOne))()
			}
			for _, q := range []history.EventQuery{{Tag: "x", Limit: 3}, {Tag: "y", Limit: 3, Ascending: true}} {
				index()
				want := slices.DeleteFunc(slices.Clone(m.events), func(e webhook.Event) bool { return !slices.Contains(e.Tags, q.Tag) })
				Expect(m.find(q)).To(Equal(schema.Map(want, func(e *webhook.Event) string { return e.ID })))
			}
		}
	})

	It("rotates without rewriting history, and then needs only the new file", func() {
		r := keys.open(address)
		before := r.plant("acme", "BEFORE")
		const rows = `SELECT payload FROM entries WHERE event = 0 ORDER BY position LIMIT 1`
		stored := selectTexts(address, rows)
		keys.add("2027-02")
		refreshKeys(r)
		Expect(r.Keys.Status()).To(Equal(encryption.Status{File: "2027-02", Current: true}))
		after := r.plant("acme", "AFTER")
		Expect(selectTexts(address, rows)).To(Equal(stored))
		Expect(r.count("data_keys")).To(Equal(2), "the old file and an old backup must not open new rows")
		Expect(r.close()).To(Succeed())

		Expect(newKeyDir().copyFrom(keys, "2027-01").refusalOf(address)).To(beKeyError(`"2027-02", which is missing`, true))
		r = newKeyDir().copyFrom(keys, "2027-02").open(address)
		r.showsPlanted("acme", "BEFORE", before)
		r.showsPlanted("acme", "AFTER", after)
	})

	It("does not start with a missing or wrong key or none, changes nothing then, and takes a renamed one", func() {
		r := keys.open(address)
		receipt := r.plant("", "KEPT")
		Expect(r.close()).To(Succeed())
		wrapped := selectTexts(address, `SELECT wrapped FROM store_keys`)
		Expect(keyDir("").refusalOf(address)).To(beKeyError(`"2027-01"; name its directory with --encryption-keys`, true))
		Expect(newKeyDir("2027-02").refusalOf(address)).To(beKeyError(`"2027-01", which is missing`, true))
		Expect(newKeyDir("2027-01", "2027-02").refusalOf(address)).To(beKeyError(`"2027-01", but the file of that name`, true))
		Expect(selectTexts(address, `SELECT wrapped FROM store_keys`)).To(Equal(wrapped))
		Expect(os.Rename(keys.path("2027-01"), keys.path("renamed"))).To(Succeed())
		keys.open(address).showsPlanted("", "KEPT", receipt)
	})

	It("goes on with the keys in memory while the files are bad, and says so", func() {
		r := keys.open(address)
		Expect(os.WriteFile(keys.path("2027-02"), []byte("half a k"), 0o600)).To(Succeed())
		Expect(r.Keys.Refresh(ctx)).To(MatchError(ContainSubstring(`"2027-02"`)))
		Expect(r.Keys.Status()).To(Equal(encryption.Status{File: "2027-01"}))
		keys.add("2027-02")
		Expect(os.Remove(keys.path("2027-01"))).To(Succeed())
		Expect(r.Keys.Refresh(ctx)).To(beKeyError(`"2027-01", which is missing`, false))
		r.showsPlanted("acme", "STILL", r.plant("acme", "STILL"))
		Expect(readable(address, "acme", "STILL")).To(BeEmpty())
	})

	It("destroys an offboarded tenant's key, and keeps what was published for it afterwards", func() {
		r := keys.open(address)
		r.plant("acme", "GONE")
		other := r.plant("globex", "OTHER")
		before := selectTexts(address, `SELECT wrapped FROM data_keys`)
		Expect(r.Eraser.BeginOffboarding(ctx, acmeOfShop, "key:app", 0)).Error().NotTo(HaveOccurred())
		r.publish(tenantEvent("acme", `"later"`))
		r.finishErasure(acmeOfShop)
		kept := selectTexts(address, `SELECT wrapped FROM data_keys`)
		destroyed := slices.DeleteFunc(before, func(key string) bool { return slices.Contains(kept, key) })
		Expect(destroyed).To(HaveLen(1))
		if !isURL(address) {
			Expect(traces(address, destroyed[0])).To(BeEmpty())
		}
		Expect(r.payloadsIn("shop")).To(ConsistOf(`"later"`, `"PAYLOAD-OTHER"`))
		r.showsPlanted("globex", "OTHER", other)

		Expect(r.Eraser.BeginOffboarding(ctx, acmeOfShop, "key:app", 0)).Error().NotTo(HaveOccurred())
		r.finishErasure(acmeOfShop)
		Expect(r.count("data_keys")).To(Equal(1))
	})

	It("keeps the key of a history that is joined while its tenant is being offboarded", func() {
		r := keys.open(address)
		r.bind("uid-1")
		r.publish(tenantEvent("acme", `"earlier"`))
		r.bind("uid-2")
		r.publish(tenantEvent("acme", `"gone"`))
		Expect(r.Eraser.BeginOffboarding(ctx, acmeOfShop, "key:app", 0)).Error().NotTo(HaveOccurred())
		e := r.erasure(acmeOfShop)
		Expect(r.Eraser.RunErasure(ctx, &e)).To(Succeed())
		Expect(r.Namespaces.Adopt(ctx, "shop")).To(Succeed())
		Expect(r.Eraser.FinishErasure(ctx, &e)).To(Succeed())
		Expect(r.payloadsIn("shop")).To(ConsistOf(`"earlier"`))
	})

	It("keeps no bits of the plain hash of a redelivery's key", func() {
		r, crm := keys.open(address), newEndpoint("crm")
		id := r.publish(keyed("", `1`, crm)).DeliveryIDs[0]
		var plainBits []string
		for _, key := range []string{"a", "b", "c", "d"} {
			Expect(r.Copier.RedeliverOnce(ctx, shop, id, key, crm.EndpointLifecycle)).Error().NotTo(HaveOccurred())
			plainBits = append(plainBits, fmt.Sprint(schema.RedeliveryKeyHash("shop", "", key)%65536))
		}
		Expect(selectTexts(address, `SELECT key_hash % 65536 FROM entries WHERE event <> 0 ORDER BY position`)).To(And(HaveLen(4), Not(Equal(plainBits))))
	})

	It("destroys an offboarded tenant's key again in a restored store", func() {
		r := keys.open(address)
		r.plant("acme", "GONE")
		Expect(r.Eraser.Repeat(ctx, "shop", webhook.LedgerEntry{Kind: webhook.Offboarding, Subject: "acme", At: start.UnixMicro()})).To(Succeed())
		Expect(r.count("data_keys")).To(BeZero())
	})

	It("refuses a payload that has been moved to another row", func() {
		r := keys.open(address)
		first, second := r.publish(tenantEvent("acme", `"first"`)), r.publish(tenantEvent("acme", `"other"`))
		execute(address, `UPDATE entries SET payload = (SELECT payload FROM entries ORDER BY position LIMIT 1)`)
		Expect(r.History.Event(ctx, shop, first.EventID)).To(HaveField("Payload", BeEquivalentTo(`"first"`)))
		Expect(r.History.Event(ctx, shop, second.EventID)).Error().To(refusal(webhook.Unavailable))
		Expect(r.History.Events(ctx, history.EventQuery{Scope: shop, Text: "other", Limit: 1})).Error().To(refusal(webhook.Unavailable))
	})

	It("has its histories joined and erased by a process without keys", func() {
		r := keys.open(address)
		r.bind("uid-1")
		earlier := r.plant("acme", "EARLIER")
		r.bind("uid-2")
		later := r.plant("acme", "LATER")
		tool := store.New(storetest.Open(address), r.clock)
		DeferCleanup(tool.Close)
		tool.Keys.LeaveSealed()
		Expect(tool.Start(ctx, store.Hooks{})).To(Succeed())
		Expect(tool.Namespaces.Adopt(ctx, "shop")).To(Succeed())
		Expect(r.IndexAll(ctx, "shop")).To(Succeed())
		r.showsPlanted("acme", "EARLIER", earlier)
		r.showsPlanted("acme", "LATER", later)
		Expect(tool.Eraser.EraseNamespace(ctx, "shop")).To(Equal(2))
		Expect(r.count("data_keys")).To(BeZero())
		r.publish(tenantEvent("acme", `"anew"`))
		Expect(r.payloadsIn("shop")).To(ConsistOf(`"anew"`))
	})
})

var _ = Describe("An encrypted store on PostgreSQL", func() {
	var url string
	var keys keyDir
	BeforeEach(func() { url, keys = backends.Postgres(), newKeyDir("2027-01") })

	It("may be a copy of one on SQLite", func() {
		source := keys.open(backends.SQLite())
		receipt := source.plant("acme", "COPIED")
		target := storetest.Open(url)
		DeferCleanup(target.Close)
		Expect(store.Copy(ctx, source.db, target, func(string, int64, int64) {})).To(Succeed())
		keys.open(url).showsPlanted("acme", "COPIED", receipt)
	})

	It("gets one key for the store and one for a tenant from replicas that race", func() {
		databases := []store.Database{storetest.Open(url), storetest.Open(url), storetest.Open(url)}
		stores := make([]*store.Store, len(databases))
		for i, db := range databases {
			stores[i] = store.New(db, clock.RealClock{})
			DeferCleanup(stores[i].Close)
		}
		together(len(stores), func(i int) {
			keys.begin(stores[i])
			Expect(stores[i].Start(ctx, store.Hooks{})).To(Succeed())
			Expect(stores[i].Publisher.Publish(ctx, "shop", []webhook.Publication{tenantEvent("acme", `1`)})).To(HaveLen(1))
		})
		r := keys.open(url)
		Expect([]int{r.count("store_keys"), r.count("data_keys")}).To(HaveEach(1))
		Expect(r.payloadsIn("shop")).To(HaveLen(3))
	})

	It("stays plain until the last replica without keys has left, and stops one that comes too late", func() {
		plain, late := open(url), store.New(storetest.Open(url), clock.RealClock{})
		DeferCleanup(late.Close)
		keyDir("").begin(late)
		r := keys.open(url)
		refreshKeys(r, plain)
		Expect(r.Keys.Status()).To(Equal(encryption.Status{File: "2027-01"}))
		plain.showsPlanted("acme", "SHARED", r.plant("acme", "SHARED"))

		Expect(plain.close()).To(Succeed())
		refreshKeys(r)
		Expect(r.Keys.Status().Current).To(BeTrue())
		r.plant("acme", "HIDDEN")
		Expect(readable(url, "acme", "HIDDEN")).To(BeEmpty())
		Expect(late.Keys.Refresh(ctx)).To(beKeyError("--encryption-keys", true))
	})

	It("uses a new key only once every replica has its file", func() {
		behind := newKeyDir().copyFrom(keys, "2027-01")
		first, second := keys.open(url), behind.open(url)
		first.plant("acme", "BEFORE")
		keys.add("2027-02")
		refreshKeys(first)
		Expect(second.Keys.Refresh(ctx)).To(beKeyError(`"2027-02", which is missing`, false))
		second.showsPlanted("acme", "BETWEEN", first.plant("acme", "BETWEEN"))
		Expect([]encryption.Status{first.Keys.Status(), second.Keys.Status()}).To(HaveEach(encryption.Status{File: "2027-02"}))
		Expect(first.count("data_keys")).To(Equal(1))

		behind.copyFrom(keys, "2027-02")
		refreshKeys(second, first)
		second.showsPlanted("acme", "AFTER", first.plant("acme", "AFTER"))
		Expect([]int{first.count("store_keys"), first.count("data_keys")}).To(HaveEach(2))
	})

	It("commits in one round trip, but never under a key that a peer has destroyed, nor a repeat of a peer's event", func() {
		db := &tripCounter{Database: isolated{Database: storetest.Open(url)}}
		r, peer := over(db, keys.begin), keys.open(url)
		settle := func() {
			GinkgoHelper()
			Eventually(db.during).WithArguments(func() { r.publish(tenantEvent("acme", `"gone"`)) }).WithPolling(time.Nanosecond).Should(Equal(commits{Short: 1}))
		}
		settle()
		theirs := peer.publish(keyed("once", `1`))
		Expect(r.publish(keyed("once", `1`)).EventID).To(Equal(theirs.EventID))
		settle()
		Expect(peer.Eraser.BeginOffboarding(ctx, acmeOfShop, "key:app", 0)).Error().NotTo(HaveOccurred())
		peer.finishErasure(acmeOfShop)
		r.publish(tenantEvent("acme", `"back"`))
		Expect(peer.payloadsIn("shop")).To(ConsistOf(`1`, `"back"`))
	})

	It("hands a peer's payload to the lane that sends it", func() {
		holder, peer, crm := keys.open(url), keys.open(url), newEndpoint("crm")
		holder.deliver(crm)
		id := peer.publish(keyed("k", `"from the peer"`, crm)).DeliveryIDs[0]
		Eventually(holder.job).WithArguments(id).Should(HaveField("Payload", BeEquivalentTo(`"from the peer"`)))
	})

	It("acknowledges nothing under a store key that a restore has taken away", func() {
		r := keys.open(url)
		execute(url, `DELETE FROM store_keys`)
		Expect(r.Publisher.Publish(ctx, "shop", []webhook.Publication{tenantEvent("acme", `1`)})).Error().To(refusal(webhook.Unavailable))
		refreshKeys(r)
		r.publish(tenantEvent("acme", `2`))
		Expect(keys.open(url).payloadsIn("shop")).To(ConsistOf(`2`))
	})
})

func tenantEvent(tenant, payload string) webhook.Publication {
	return webhook.Publication{Field: "e", Tenant: tenant, Payload: []byte(payload)}
}
