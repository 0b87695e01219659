package store_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// traces counts a text in each file of a SQLite store that has it.
func traces(path, text string) map[string]int {
	GinkgoHelper()
	names, err := filepath.Glob(path + "*")
	Expect(err).NotTo(HaveOccurred())
	found := map[string]int{}
	for _, name := range names {
		content, err := os.ReadFile(name)
		Expect(err).NotTo(HaveOccurred())
		if n := bytes.Count(content, []byte(text)); n > 0 {
			found[filepath.Base(name)] = n
		}
	}
	return found
}

// privateText is in all that a spec stores for a tenant, and is not the tenant's id.
func privateText(tenant string) string { return strings.ToUpper(tenant) + "-PRIVATE" }

// privateEvent has a payload that does not compress, and that is often longer than a page.
func privateEvent(random *rand.Rand, ep *webhook.Endpoint) webhook.Publication {
	p, text := event("e", ep), privateText(ep.Tenant)
	p.IdempotencyKey, p.Tags, p.Payload = fmt.Sprint(text, random.Uint64()), []string{fmt.Sprint(text, random.Uint64())}, []byte(text)
	for range 16 + random.IntN([]int{100, 1000, 15_000}[random.IntN(3)]) {
		p.Payload = append(p.Payload, byte(random.Uint32()))
	}
	p.Payload = append(p.Payload, text...)
	return p
}

func privateEndpoint(tenant string) *webhook.Endpoint {
	ep := newEndpoint(tenant)
	ep.Tenant, ep.URL, ep.Policy.AfterFailures = tenant, "https://example.com/"+privateText(tenant), 0
	return ep
}

var _ = Describe("An erasure on SQLite", func() {
	var (
		path         string
		r            *replica
		random       *rand.Rand
		acme, globex *webhook.Endpoint
	)
	BeforeEach(func() {
		path, random = backends.SQLite(), rand.New(rand.NewPCG(1, 2))
		r, acme, globex = open(path), privateEndpoint("acme"), privateEndpoint("globex")
	})
	// mix publishes two tenants' events in turn, and returns the payloads of the second.
	mix := func(n int) (kept []string) {
		GinkgoHelper()
		events := make([]webhook.Publication, n)
		for i := range events {
			if events[i] = privateEvent(random, []*webhook.Endpoint{acme, globex}[random.IntN(2)]); events[i].Tenant == "globex" {
				kept = append(kept, string(events[i].Payload))
			}
		}
		Expect(r.Publisher.Publish(ctx, "shop", events)).To(HaveLen(n))
		return kept
	}
	expectSound := func() {
		GinkgoHelper()
		Expect(selectTexts(path, `PRAGMA integrity_check`)).To(Equal([]string{"ok"}))
	}

	It("leaves none of a tenant's bytes in any file, and all of the others'", func() {
		kept := mix(1500)
		Expect(r.IndexAll(ctx, "shop")).To(Succeed())
		Expect(traces(path, privateText("acme"))).NotTo(BeEmpty())
		Expect(r.EraseTenant(ctx, "shop", "acme")).To(Equal(1500 - len(kept)))
		Expect(traces(path, privateText("acme"))).To(BeEmpty())
		slices.Reverse(kept)
		Expect(slices.Equal(r.payloadsIn("shop"), kept)).To(BeTrue())
		expectSound()
	})

	It("overwrites what another program deleted earlier, even in pages that have been used again", func() {
		mix(600)
		execute(path, `DELETE FROM entries WHERE tenant = 'acme'`)
		for range 150 {
			r.publish(privateEvent(random, globex))
		}
		Expect(r.EraseTenant(ctx, "shop", "acme")).To(BeZero())
		Expect(traces(path, privateText("acme"))).To(BeEmpty())
		expectSound()
	})

	It("does so in a file that was made without the means to shrink", func() {
		kept := mix(100)
		Expect(r.close()).To(Succeed())
		execute(path, `PRAGMA auto_vacuum = NONE; VACUUM`)
		r = open(path)
		Expect(r.EraseTenant(ctx, "shop", "acme")).To(Equal(100 - len(kept)))
		Expect(traces(path, privateText("acme"))).To(BeEmpty())
		Expect(r.payloadsIn("shop")).To(HaveLen(len(kept)))
	})

	It("damages nothing that is published meanwhile", func() {
		var erased atomic.Bool
		published := len(mix(400))
		together(2, func(i int) {
			if i == 0 {
				defer erased.Store(true)
				Expect(r.EraseTenant(ctx, "shop", "acme")).Error().NotTo(HaveOccurred())
			}
			for ; i == 1 && !erased.Load(); time.Sleep(time.Millisecond) {
				r.publish(privateEvent(random, globex))
				published++
			}
		})
		Expect(r.count("entries")).To(Equal(published))
		Expect(r.close()).To(Succeed())
		Expect(traces(path, privateText("acme"))).To(BeEmpty())
		expectSound()
	})

	It("leaves none of one event's bytes, or of a namespace's", func() {
		id := r.publish(privateEvent(random, acme)).EventID
		r.publish(privateEvent(random, globex))
		Expect(r.EraseEvent(ctx, "shop", id)).To(Succeed())
		Expect(traces(path, privateText("acme"))).To(BeEmpty())
		Expect(r.Eraser.UnfinishedErasures(ctx)).To(BeEmpty())
		Expect(r.Eraser.EraseNamespace(ctx, "shop")).To(Equal(1))
		Expect(traces(path, privateText("globex"))).To(BeEmpty())
	})

	It("is not finished while a backup keeps the bytes in the file, and is taken up again", func() {
		id := r.publish(privateEvent(random, acme)).EventID
		db, err := sql.Open("sqlite", path)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(db.Close)
		backup, err := db.BeginTx(ctx, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(backup.QueryRowContext(ctx, `SELECT count(*) FROM entries`).Scan(new(int))).To(Succeed())

		erasing, cancel := context.WithCancel(ctx)
		defer cancel()
		ended := make(chan error, 1)
		go func() { ended <- r.EraseEvent(erasing, "shop", id) }()
		Eventually(r.count).WithArguments("entries").Should(BeZero())
		Consistently(ended, "300ms").ShouldNot(Receive())
		cancel()
		Eventually(ended).Should(Receive(refusal(webhook.Unavailable)))

		Expect(backup.Rollback()).To(Succeed())
		unfinished, err := r.Eraser.UnfinishedErasures(ctx)
		Expect(unfinished, err).To(HaveLen(1))
		Expect(r.Eraser.RunErasure(ctx, &unfinished[0])).To(Succeed())
		Expect(traces(path, privateText("acme"))).To(BeEmpty())
		Expect(r.Eraser.UnfinishedErasures(ctx)).To(BeEmpty())
	})
})

var _ = backends.Describe("A tenant's erasure", func(empty func() string) {
	var address string
	var r *replica

	// tablesWith returns the tables in which some row holds a text.
	tablesWith := func(text string) (tables []string) {
		GinkgoHelper()
		db, err := sql.Open(driverOf(address), address)
		Expect(err).NotTo(HaveOccurred())
		defer db.Close()
		for _, table := range tablesOf(address) {
			if strings.Contains(contentOf(db, table), text) {
				tables = append(tables, table)
			}
		}
		return tables
	}
	BeforeEach(func() {
		address = empty()
		r = open(address)
		for _, tenant := range []string{"acme", "globex"} {
			of, text, ep := webhook.Scope{Namespace: "shop", Tenant: tenant}, privateText(tenant), privateEndpoint(tenant)
			quoted := json.RawMessage(`"` + text + `"`)
			failure := r.outcome(ep, r.publish(privateEvent(rand.New(rand.NewPCG(1, 2)), ep)).DeliveryIDs[0], 1, 0)
			failure.Attempt.Error = "lookup " + text + ": no such host"
			Expect(r.Queue.Record(ctx, failure)).To(Succeed())
			for _, field := range []string{webhook.FieldDisabled, webhook.FieldSourceRejected} {
				r.publish(webhook.Publication{Field: field, Payload: fmt.Appendf(nil, `{"tenant":%q,"name":%s}`, tenant, quoted)})
			}

			seen := observation(tenant, 1, "kubectl")
			seen.Tenant, seen.Settings = tenant, webhook.Settings{"headers": {Value: quoted, Digest: "digest"}}
			for _, key := range []string{"name", "description", "metadata", "externalId", "filter", "oauth2.clientID", "addedLater"} {
				seen.Settings[key] = webhook.Setting{Value: quoted}
			}
			r.sees(seen)
			Expect(r.Tenancy.ChangeTenant(ctx, of, tenancy.TenantChange{Name: &text})).Error().NotTo(HaveOccurred())
			changes := webhook.Changes{}.With("name", nil, text).With("suspended", true, false)
			Expect(r.Trail.Audit(ctx, "shop", webhook.AuditLine{Action: webhook.TenantUpdated, Tenant: tenant, Changes: changes})).To(Succeed())
			token := webhook.Token{ID: "tok_" + tenant, Scope: of, Name: text, ReturnURL: text, ExpiresAt: start.Add(time.Hour)}
			Expect(r.Tenancy.CreateToken(ctx, &token)).Error().NotTo(HaveOccurred())
		}
	})
	everywhere := []string{"audit", "endpoints", "entries", "failed_attempts", "revisions", "tenants", "tokens", "urls"}

	It("leaves no row with its URLs, names or metadata when it is offboarded", func() {
		Expect(r.Eraser.BeginOffboarding(ctx, acmeOfShop, "key:app", 0)).Error().NotTo(HaveOccurred())
		r.finishErasure(acmeOfShop)
		Expect(tablesWith(privateText("acme"))).To(BeEmpty())
		Expect(tablesWith(privateText("globex"))).To(Equal(everywhere))
		Expect(r.Tenancy.Tenant(ctx, acmeOfShop)).To(HaveField("Suspended", true))
		page, err := r.Trail.AuditLines(ctx, audit.Query{Scope: acmeOfShop, Limit: 10})
		Expect(page.Items, err).To(HaveLen(2))
		Expect(page.Items[0].Changes["suspended"].From).To(BeEquivalentTo("true"))
	})

	It("leaves only the present name and tokens of a tenant who stays", func() {
		Expect(r.EraseTenant(ctx, "shop", "acme")).Error().NotTo(HaveOccurred())
		Expect(tablesWith(privateText("acme"))).To(Equal([]string{"tenants", "tokens"}))
		Expect(r.payloadsIn("shop")).To(And(HaveLen(3), HaveEach(ContainSubstring(privateText("globex")))))
	})
})

// contentOf returns every value in a table as one text.
func contentOf(db *sql.DB, table string) string {
	GinkgoHelper()
	rows, err := db.QueryContext(ctx, `SELECT * FROM `+table)
	Expect(err).NotTo(HaveOccurred())
	defer rows.Close()
	columns, err := rows.Columns()
	Expect(err).NotTo(HaveOccurred())
	values := make([]any, len(columns))
	for i := range values {
		values[i] = new([]byte)
	}
	var content []byte
	for rows.Next() {
		Expect(rows.Scan(values...)).To(Succeed())
		for _, value := range values {
			content = append(content, *value.(*[]byte)...)
		}
	}
	Expect(rows.Err()).NotTo(HaveOccurred())
	return string(content)
}
