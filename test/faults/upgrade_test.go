package faults_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv/programs"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

// One namespace rests during the upgrade, so that all it shows can be compared. Another is under load throughout.
var _ = define("an upgrade from format 1 under load, with kills on the way", func(t *trial) {
	first := t.Dispatchers[0]
	current, database := first.Path, t.emptyDatabase()
	runUsual := t.runRelease("dc0786c", database)
	resting, busy := newTrial(t.installation, t.random), newTrial(t.installation, t.random)
	defer resting.close()
	defer busy.close()
	requests := resting.writeHistory()
	before := resting.answers(requests)
	busy.startLoad(gentle)
	hold(theLoad, busy.receivers...)
	busy.proceed()
	busy.kill(first)
	release(busy.receivers...)

	first.Path = current
	if t.database != nil {
		roomy := first.Args
		first.Args = slices.Concat(roomy, []string{"--database=" + database + "&entrega_max_bytes=1000000"})
		Expect(first.Launch()).To(Succeed())
		Eventually(first.Done()).Should(BeClosed())
		Expect(first.LatestLogs()).To(MatchRegexp(`needs \d+ MiB of free space`))
		busy.proceed()
		first.Args = roomy
	}
	for _, step := range []string{"Upgrading the store", "Converting the deliveries that wait", "Converting history"} {
		Expect(first.Launch()).To(Succeed())
		// On a busy machine the kill may come too late for a step to be left.
		Eventually(first.LatestLogs).WithPolling(time.Millisecond).Should(Or(ContainSubstring(step), ContainSubstring("The dispatcher is ready")))
		busy.kill(first)
	}
	startAgain(first)
	busy.proceed()
	for _, old := range t.Dispatchers[1:] {
		Expect(busy.statusOf(old, publication(-1, `{}`))).To(Equal(http.StatusServiceUnavailable), "the old release should be shut out")
		busy.kill(old)
		old.Path = current
		startAgain(old)
	}
	busy.proceed()
	GinkgoWriter.Println(first.LatestLogs())

	resting.expectAnswers(requests, before)
	busy.audit()

	resting.deleteEndpoints()
	busy.deleteEndpoints()
	runUsual()
}, sqlite, postgres)

// The replicas are replaced one at a time, so on PostgreSQL the two releases serve side by side.
var _ = define("an upgrade from format 2 under load", func(t *trial) {
	current := t.Dispatchers[0].Path
	runUsual := t.runRelease("4428b8f", t.emptyDatabase())
	resting, busy := newTrial(t.installation, t.random), newTrial(t.installation, t.random)
	defer resting.close()
	defer busy.close()
	requests := append(resting.writeHistory(), resting.writeTenancy()...)
	issued, err := call[struct{ Token string }](t.ctx, resting.rest, restRequest{method: http.MethodPost, path: "/tenants/t3/tokens", body: `{}`})
	Expect(err).NotTo(HaveOccurred())
	visitor := &trial{ctx: t.ctx, rest: newRESTClient(issued.Data.Token, t.Dispatchers)}
	visits := []restRequest{get("/me"), get("/events?limit=200")}
	before, visited := resting.answers(requests), visitor.answers(visits)
	busy.startLoad(gentle)

	for _, p := range t.Dispatchers {
		busy.kill(p)
		p.Path = current
		startAgain(p)
		busy.proceed()
	}
	resting.expectAnswers(requests, before)
	visitor.expectAnswers(visits, visited)
	busy.audit()
	Eventually(t.Kubectl).WithArguments(t.ctx, "get", "secret", "-n", resting.namespace, "-l", "entrega.dev/use=ledger",
		"-o", "go-template={{range .items}}{{base64decode .data.entries}}{{end}}").Should(ContainSubstring(`"suspension","subject":"t2"`))

	resting.deleteEndpoints()
	busy.deleteEndpoints()
	runUsual()
}, sqlite, postgres)

// writeTenancy makes the records that format 2 added, and returns requests that show them.
func (t *trial) writeTenancy() []restRequest {
	GinkgoHelper()
	// The repeat of a keyed create is matched by a fingerprint that the old release has stored.
	create := restRequest{method: http.MethodPost, path: "/webhook-endpoints", idempotencyKey: "kept", body: `{"url":"http://127.0.0.1:1/",
		"events":["never"],"name":"A <b>","metadata":{"a":"1"},"headers":{"X-A":"a"},"retry":{"intervals":["1m"]},"signatures":[],"batch":{}}`}
	t.answers([]restRequest{
		create,
		{method: http.MethodPatch, path: "/tenants/t1", body: `{"name":"Inês & Co"}`},
		{method: http.MethodPatch, path: "/tenants/t2", body: `{"suspended":true}`},
		{method: http.MethodPost, path: "/tenants/t1/tokens", body: `{"name":"unused"}`},
	})
	// Reading the events again adds lines to the audit trail.
	audit := "/audit?until=" + time.Now().UTC().Format(time.RFC3339Nano)
	return []restRequest{create, get("/tenants"), get("/tenants/t1/tokens"), get(audit + "&tenant=t1"), get(audit + "&tenant=t2")}
}

func (t *trial) expectAnswers(requests []restRequest, before []any) {
	GinkgoHelper()
	after := t.answers(requests)
	var changed findings
	for i, r := range requests {
		if !keeps(before[i], after[i]) {
			changed.add("%s %s was %.600s and is %.600s", r.method, r.path, fmt.Sprint(before[i]), fmt.Sprint(after[i]))
		}
	}
	changed.expectNone("answers that the upgrade changed")
}

// runRelease replaces the dispatchers with a release's, on another database. The result brings back the usual ones.
func (t *trial) runRelease(commit, database string) (runUsual func()) {
	GinkgoHelper()
	program, current, usual := previousRelease(commit), t.Dispatchers[0].Path, make([][]string, len(t.Dispatchers))
	for i, p := range t.Dispatchers {
		Expect(p.Stop()).To(Succeed())
		usual[i] = p.Args
		p.Path, p.Args = program, slices.Concat(p.Args, []string{"--database=" + database})
	}
	for _, p := range t.Dispatchers {
		startAgain(p)
	}
	return func() {
		for i, p := range t.Dispatchers {
			Expect(p.Stop()).To(Succeed())
			p.Path, p.Args = current, usual[i]
			startAgain(p)
		}
	}
}

func previousRelease(commit string) string {
	GinkgoHelper()
	root, err := programs.Root()
	Expect(err).NotTo(HaveOccurred())
	script := exec.CommandContext(context.Background(), filepath.Join(root, "hack", "previous-release.sh"), commit)
	script.Stderr = GinkgoWriter
	path, err := script.Output()
	Expect(err).NotTo(HaveOccurred())
	return strings.TrimSpace(string(path))
}

func (t *trial) emptyDatabase() string {
	GinkgoHelper()
	if t.database == nil {
		return filepath.Join(GinkgoT().TempDir(), "entrega.db")
	}
	url, err := t.database.NewDatabase(t.ctx)
	Expect(err).NotTo(HaveOccurred())
	return url
}

func (t *trial) statusOf(replica *system.Program, r restRequest) (int, error) {
	status, _, err := t.rest.try(t.ctx, replica, r)
	return status, err
}

const deliveriesPath = "/webhook-endpoints/deliveries"

// writeHistory makes records of every kind, waits until they rest, and returns requests that show them all.
func (t *trial) writeHistory() []restRequest {
	GinkgoHelper()
	ticks := func(spec *entregav1.WebhookEndpointSpec) { spec.Events = []string{"tick"} }
	t.addEndpoint("flaky", mostly, ticks)
	failing := t.addEndpoint("failing", never, ticks)
	waiting := t.addEndpoint("waiting", func(a arrival) bool { return a.number%10 != 0 }, ticks, func(spec *entregav1.WebhookEndpointSpec) {
		spec.Retry.Intervals = []metav1.Duration{{Duration: time.Hour}}
	})
	var requests []restRequest
	post := func(r restRequest) {
		Expect(call[json.RawMessage](t.ctx, t.rest, r)).Error().NotTo(HaveOccurred())
	}
	// Events that go nowhere make the history long quickly, and part the copies below from their events.
	for batch := range 20 {
		t.load.publish(3)
		events := make([]string, 500)
		for i := range events {
			events[i] = fmt.Sprintf(`{"field":"other","tenant":"t%d","idempotencyKey":"%d-%d","payload":{"n":%[3]d}}`, i%7, batch, i/7)
		}
		requests = append(requests, restRequest{method: http.MethodPost, path: "/events/batch", body: `{"events":[` + strings.Join(events, ",") + `]}`})
		post(requests[batch])
	}
	settle := func() []delivery {
		Eventually(list[delivery]).WithArguments(t.ctx, t.rest, deliveriesPath+"?status=pending").
			Should(HaveEach(And(HaveField("EndpointID", waiting.endpoint.Status.ID), HaveField("Attempt", 1))))
		deliveries, err := list[delivery](t.ctx, t.rest, deliveriesPath+"?limit=1000")
		Expect(err).NotTo(HaveOccurred())
		return deliveries
	}
	deliveries := settle()
	for _, d := range deliveries[len(deliveries)-6:] {
		post(restRequest{method: http.MethodPost, path: deliveriesPath + "/" + d.ID + "/redeliver"})
	}
	post(restRequest{method: http.MethodPost, path: "/webhook-endpoints/" + failing.endpoint.Status.ID + "/recover", body: `{"since":"2020-01-01T00:00:00Z"}`})
	for _, d := range settle() {
		requests = append(requests, get(deliveriesPath+"/"+d.ID))
	}
	for number, r := range t.load.acknowledged() {
		requests = append(requests, publication(number, payload(number, 200)), get("/events/"+r.ID), get(deliveriesPath+"?eventId="+r.ID))
	}
	lists := []string{
		"/events?limit=200", feedPath, "/events?field=tick&limit=7", "/events?tenant=t3&limit=200", deliveriesPath + "?limit=50",
		deliveriesPath + "?status=pending", deliveriesPath + "?status=failed", deliveriesPath + "?status=succeeded", deliveriesPath + "?unresolved=true",
	}
	for _, r := range t.receivers {
		requests = append(requests, get("/webhook-endpoints/"+r.endpoint.Status.ID))
		lists = append(lists, deliveriesPath+"?endpointId="+r.endpoint.Status.ID)
	}
	for _, path := range lists {
		for cursor, more := "", true; more; {
			page, err := call[json.RawMessage](t.ctx, t.rest, get(path+cursor))
			Expect(err).NotTo(HaveOccurred())
			requests, cursor, more = append(requests, get(path+cursor)), cursorParameter(page.NextCursor), page.HasMore
		}
	}
	return requests
}

func (t *trial) answers(requests []restRequest) []any {
	GinkgoHelper()
	answers := make([]any, len(requests))
	for i, r := range requests {
		answer, err := call[any](t.ctx, t.rest, r)
		Expect(err).NotTo(HaveOccurred())
		answers[i] = []any{answer.Data, answer.HasMore}
	}
	return answers
}

// keeps reports whether decoded JSON is as it was, but for keys that have been added.
func keeps(before, after any) bool {
	switch before := before.(type) {
	case map[string]any:
		after, _ := after.(map[string]any)
		for key, value := range before {
			if now, present := after[key]; !present || !keeps(value, now) {
				return false
			}
		}
		return true
	case []any:
		after, isList := after.([]any)
		return isList && slices.EqualFunc(before, after, keeps)
	default:
		return before == after
	}
}
