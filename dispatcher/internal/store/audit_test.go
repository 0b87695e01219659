package store_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/store"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/audit"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/storetest"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// observation is acme's endpoint with a URL that ends in its generation.
func observation(uid string, generation int64, actor string) webhook.ObservedRevision {
	url := json.RawMessage(fmt.Sprintf(`"https://acme.example/%d"`, generation))
	return webhook.ObservedRevision{
		Revision: webhook.Revision{
			UID: uid, EndpointID: "whe_" + uid, Name: uid, Tenant: "acme", Generation: generation,
			Settings: webhook.Settings{"url": {Value: url}, "active": {Value: json.RawMessage("true")}},
		},
		CreatedAt: start, Actors: map[string]string{"url": actor}, Awaited: []string{"rest"},
	}
}

func (r *replica) sees(observations ...webhook.ObservedRevision) []int {
	GinkgoHelper()
	left, err := r.Trail.AuditObservations(ctx, "shop", observations)
	Expect(err).NotTo(HaveOccurred())
	return left
}

// trail reads every page, and returns each line as "ACTOR ACTION FROM>TO" with the ends of its URLs, oldest first.
func (r *replica) trail(q audit.Query) (lines []string) {
	GinkgoHelper()
	if q.Limit = 7; q.Scope.Namespace == "" {
		q.Scope = shop
	}
	end := func(url json.RawMessage) string {
		return strings.Trim(strings.TrimPrefix(string(url), `"https://acme.example/`), `"`)
	}
	for more := true; more; {
		page, err := r.Trail.AuditLines(ctx, q)
		Expect(err).NotTo(HaveOccurred())
		for _, l := range page.Items {
			text := l.Actor + " " + string(l.Action)
			if url, ok := l.Changes["url"]; ok {
				text += " " + end(url.From) + ">" + end(url.To)
			}
			lines = append([]string{text}, lines...)
		}
		more, q.Cursor = page.HasMore, page.NextCursor
	}
	return lines
}

var _ = backends.Describe("The audit trail", func(empty func() string) {
	var r *replica
	all := audit.Query{}
	BeforeEach(func() { r = open(empty()) })
	note := func(namespace, actor, tenant, endpointID string) {
		GinkgoHelper()
		Expect(r.Trail.Audit(ctx, namespace, webhook.AuditLine{Actor: actor, Action: webhook.SecretRead, Tenant: tenant, EndpointID: endpointID})).To(Succeed())
	}
	changeByREST := func(from int64, actorBefore string) {
		GinkgoHelper()
		before, after := observation("crm", from, actorBefore), observation("crm", from+1, "rest")
		line := webhook.AuditLine{Actor: "key", Action: webhook.EndpointUpdated, Tenant: "acme", Changes: before.Settings.ChangesTo(after.Settings)}
		Expect(r.Trail.AuditChange(ctx, "shop", line, &before, after.Revision)).To(Succeed())
	}

	It("is filtered and paged within one namespace and tenant", func() {
		var want []string
		for i := range 16 {
			note("shop", strconv.Itoa(i), "acme", "whe_a")
			want = append(want, strconv.Itoa(i)+" secret.read")
		}
		r.clock.Step(time.Hour)
		note("shop", "later", "other", "whe_b")
		note("bank", "elsewhere", "acme", "whe_a")
		later, acme := []string{"later secret.read"}, webhook.Scope{Namespace: "shop", Tenant: "acme"}
		Expect(r.trail(all)).To(Equal(append(want[:16:16], later...)))
		Expect(r.trail(audit.Query{Tenant: "acme"})).To(Equal(want))
		Expect(r.trail(audit.Query{Scope: acme})).To(Equal(want))
		Expect(r.trail(audit.Query{EndpointID: "whe_b"})).To(Equal(later))
		Expect(r.trail(audit.Query{Period: store.Period{Since: r.clock.Now()}})).To(Equal(later))
		Expect(r.trail(audit.Query{Period: store.Period{Until: r.clock.Now()}})).To(Equal(want))
		for _, q := range []audit.Query{{Scope: acme, Tenant: "other"}, {Scope: acme, EndpointID: "whe_b"}, {Tenant: "a\x00"}} {
			Expect(r.trail(q)).To(BeEmpty())
		}
	})

	It("has each change once, however replicas trail each other", func() {
		const generations = 12
		random, next := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0)), [3]int64{}
		want := []string{"kubectl endpoint.created null>1"}
		for g := 2; g <= generations; g++ {
			want = append(want, fmt.Sprintf("kubectl endpoint.updated %d>%d", g-1, g))
		}
		for min(next[0], next[1], next[2]) <= generations {
			g := &next[random.IntN(len(next))]
			*g++
			seen := observation("crm", min(*g, generations), "kubectl")
			seen.Deleted = *g > generations
			Expect(r.sees(seen)).To(BeEmpty())
		}
		Expect(r.trail(all)).To(Equal(append(want, "kubernetes:unknown endpoint.deleted 12>null")))
	})

	It("leaves a change of REST's to REST, and keeps the changes around it in order", func() {
		r.sees(observation("crm", 1, "kubectl"))
		watched := []webhook.ObservedRevision{observation("crm", 2, "rest"), observation("other", 1, "helm"), observation("crm", 3, "kubectl")}
		Expect(r.sees(watched...)).To(Equal([]int{0, 2}))
		changeByREST(1, "kubectl")
		changeByREST(3, "kubectl")
		Expect(r.sees(append(watched, observation("crm", 4, "rest"))...)).To(BeEmpty())
		Expect(r.trail(all)).To(Equal([]string{
			"kubectl endpoint.created null>1", "helm endpoint.created null>1",
			"key endpoint.updated 1>2", "kubectl endpoint.updated 2>3", "key endpoint.updated 3>4",
		}))
	})

	It("has no line for the creation of an endpoint that is older than it, but has its changes", func() {
		r.clock.Step(time.Hour)
		Expect(r.Trail.BeginAudit(ctx)).To(BeTemporally("==", r.clock.Now()))
		r.clock.Step(time.Hour)
		Expect(r.Trail.BeginAudit(ctx)).To(BeTemporally("==", start.Add(time.Hour)))
		r.sees(observation("crm", 5, "helm"), observation("crm", 8, "kubectl"))
		Expect(r.trail(all)).To(Equal([]string{"kubectl endpoint.updated 5>8"}))
	})

	It("follows a restored cluster back to an earlier generation", func() {
		restored := observation("crm", 2, "helm")
		restored.Overrules = 5
		r.sees(observation("crm", 5, "kubectl"), restored, restored, observation("crm", 3, "kubectl"))
		Expect(r.trail(all)[1:]).To(Equal([]string{"helm endpoint.updated 5>2", "kubectl endpoint.updated 2>3"}))
	})

	It("loses one tenant's URLs, and keeps the lines", func() {
		other := observation("other", 1, "helm")
		other.Tenant = "other"
		r.sees(other, observation("crm", 1, "kubectl"), observation("same", 1, "kubectl"), observation("gone", 1, "kubectl"))
		for from := int64(2); from < 2*audit.MaxObservations; from += 50 {
			var many []webhook.ObservedRevision
			for g := range int64(50) {
				many = append(many, observation("crm", from+g, "kubectl"))
			}
			r.sees(many...)
		}
		Expect(r.EraseTenant(ctx, "shop", "acme")).To(BeZero())
		Expect(r.trail(audit.Query{Tenant: "acme"})).To(And(HaveLen(203), HaveEach(HaveSuffix(" null>null"))))
		Expect(r.trail(audit.Query{Tenant: "other"})).To(Equal([]string{"helm endpoint.created null>1"}))

		r.clock.Step(time.Hour)
		same, gone := observation("same", 1, "kubectl"), observation("gone", 1, "kubectl")
		same.Generation, gone.Deleted = 2, true
		r.sees(same, gone, observation("crm", 500, "kubectl"))
		Expect(r.trail(audit.Query{Period: store.Period{Since: r.clock.Now()}})).To(Equal([]string{
			"kubernetes:unknown endpoint.deleted null>null", "kubectl endpoint.updated null>500",
		}))
	})

	It("is kept for 400 days, whatever the retention of events", func() {
		retain := func() { r.retain(r.clock.Now()) }
		gone := observation("gone", 1, "kubectl")
		gone.Deleted = true
		r.sees(gone, observation("crm", 1, "kubectl"))
		r.clock.Step(400 * 24 * time.Hour)
		note("shop", "later", "", "")
		retain()
		Expect(r.trail(all)).To(HaveLen(2))
		r.clock.Step(time.Second)
		retain()
		Expect(r.trail(all)).To(Equal([]string{"later secret.read"}))
		var kept []string
		Expect(r.Trail.EachRevision(ctx, func(_ string, revision *webhook.Revision) { kept = append(kept, revision.UID) })).To(Succeed())
		Expect(kept).To(ConsistOf("crm"))
	})

	It("goes with its namespace, and into a copy", func() {
		r.sees(observation("crm", 1, "kubectl"))
		target := storetest.Open(backends.Postgres())
		Expect(store.Copy(ctx, r.db, target, func(string, int64, int64) {})).To(Succeed())
		copied := over(target)
		copied.sees(observation("crm", 2, "helm"))
		Expect(copied.trail(all)).To(Equal([]string{"kubectl endpoint.created null>1", "helm endpoint.updated 1>2"}))

		note("bank", "elsewhere", "", "")
		Expect(r.Eraser.EraseNamespace(ctx, "shop")).Error().NotTo(HaveOccurred())
		Expect(r.trail(all)).To(BeEmpty())
		Expect(r.Trail.EachRevision(ctx, func(string, *webhook.Revision) { Fail("a revision is left") })).To(Succeed())
		Expect(r.trail(audit.Query{Scope: webhook.Scope{Namespace: "bank"}})).To(HaveLen(1))
	})

	It("takes a bounded amount from a tenant in a day, and any from its provider", func() {
		acme := webhook.Scope{Namespace: "shop", Tenant: "acme"}
		line := webhook.AuditLine{Tenant: "acme", Changes: webhook.Changes{}.With("name", nil, strings.Repeat("a", 600<<10))}
		for _, line.ByTenant = range []bool{false, false, true, true} {
			Expect(r.Trail.CheckAuditRoom(ctx, acme)).To(Succeed())
			Expect(r.Trail.Audit(ctx, "shop", line)).To(Succeed())
			r.clock.Step(time.Hour)
		}
		Expect(r.Trail.CheckAuditRoom(ctx, acme)).To(And(HaveField("Kind", webhook.RateLimited), HaveField("RetryAfter", 22*time.Hour)))
		Expect(r.Trail.CheckAuditRoom(ctx, webhook.Scope{Namespace: "shop", Tenant: "other"})).To(Succeed())
		r.clock.Step(22 * time.Hour)
		Expect(r.Trail.CheckAuditRoom(ctx, acme)).To(Succeed())
	})
})
