package e2e_test

import (
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/testenv/brokertest"
	"github.com/entrega-dev/entrega/internal/testenv/pgtest"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

const sourcesOnLoopback = "--allow-source-cidr=127.0.0.0/8"

func newQueue(kind brokerurl.Kind) *brokertest.Queue {
	server := must(brokertest.Start(ctx, kind, brokertest.Options{}))
	DeferCleanup(server.Close)
	return must(server.NewQueue(ctx, ""))
}

func (a *account) source(name, url string, spec ...string) {
	GinkgoHelper()
	obj := &entregav1.EventSource{ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: name}}
	Expect(yaml.UnmarshalStrict([]byte(strings.Join(append(spec, "url: "+url), "\n")), &obj.Spec)).To(Succeed())
	Expect(sys.Client.Create(ctx, obj)).To(Succeed())
}

func (a *account) sourceStatus(name string) entregav1.EventSourceStatus {
	GinkgoHelper()
	var obj entregav1.EventSource
	Expect(sys.Client.Get(ctx, client.ObjectKey{Namespace: a.Namespace, Name: name}, &obj)).To(Succeed())
	return obj.Status
}

func deleteSources() {
	Expect(sys.Client.DeleteAllOf(ctx, &entregav1.EventSource{}, client.InNamespace(shop.Namespace))).To(Succeed())
}

func bodies(texts ...string) (messages []brokertest.Message) {
	for _, text := range texts {
		messages = append(messages, brokertest.Message{Body: text})
	}
	return messages
}

// published returns the namespace's events, oldest first and with their payloads whole.
func (a *account) published() (events []event) {
	for _, e := range get[[]event](a, "/events?order=asc") {
		events = append(events, get[event](a, "/events/"+e.ID))
	}
	return events
}

func beEvent(field, tenant, payload string) OmegaMatcher {
	return And(HaveField("Field", field), HaveField("Tenant", tenant), HaveField("Payload", BeEquivalentTo(payload)))
}

func beRejection(cause string, more ...OmegaMatcher) OmegaMatcher {
	type rejection struct {
		Source, Cause, Message string
		MessageBase64          []byte
		Truncated              bool
	}
	return And(HaveField("Field", "entrega.source.rejected"), HaveField("Tenant", ""), WithTransform(func(e event) (r rejection, err error) {
		return r, json.Unmarshal(e.Payload, &r)
	}, And(append(more, HaveField("Source", "in"), HaveField("Cause", ContainSubstring(cause)))...)))
}

// These specs need every scheme allowed, and loopback open to sources and tenants.
var _ = Describe("Brokers", Label("brokers"), onHarness, func() {
	AfterEach(deleteSources)

	It("publishes each kind of message, keeps a bad one as rejected, and goes on", func() {
		q, everything, watcher := newQueue(brokerurl.NATS), newReceiver(200), newReceiver(200)
		shop.endpoint("all", everything.URL, `events: ["*", "entrega.*"]`)
		shop.endpoint("watcher", watcher.URL, "events: [entrega.source.rejected]")
		must(shop.tryKubectl("{apiVersion: entrega.dev/v1, kind: EventType, metadata: {name: typed}, spec: {schema: {required: [id]}, validation: Enforce}}", "apply", "-f", "-"))
		Eventually(shop.call).WithArguments("GET", "/event-types", "").Should(HaveField("Body", ContainSubstring("typed")))
		Expect(q.Put(ctx, append(bodies(
			"\uFEFF"+`{"field":"a","tenant":"acme","payload":{"n": 1.0},"idempotencyKey":"k"}`+"\r\n",
			`{"field":"a","tenant":"acme","payload":{"n": 1.0},"idempotencyKey":"k"}`,
			`{"field":"a","tenant":"acme","payload":2,"idempotencyKey":"k"}`,
			"not json", "\xff\xfe", `{"field":"typed","payload":{}}`, `{"field":"entrega.test","payload":1}`,
			`{"specversion":"1.0","id":"1","source":"shop","type":"b","data":[1, 2]}`,
		), brokertest.Message{Body: "[3]", Headers: map[string]string{"ce-specversion": "1.0", "ce-id": "2", "ce-source": "shop", "ce-type": "c"}})...)).To(Succeed())
		shop.secret("login", "endpoint", q.Credentials())
		shop.source("in", q.URL(brokerurl.Source, ""), "credentialsSecretName: login")
		Eventually(shop.published).Should(HaveExactElements(
			beEvent("a", "acme", `{"n": 1.0}`), beRejection("idempotency"), beRejection("JSON", HaveField("Message", "not json")),
			beRejection("", HaveField("MessageBase64", []byte("\xff\xfe"))), beRejection("id"), beRejection("entrega."), beEvent("b", "", "[1, 2]"), beEvent("c", "", "[3]")))
		Eventually(shop.sourceStatus).WithArguments("in").Should(And(HaveField("Rejected", int64(5)), HaveField("LastEventAt", Not(BeNil()))))
		shop.drain()
		Expect(watcher.got()).To(HaveLen(5))
		Expect(everything.bodies()).To(ConsistOf("[1, 2]", "[3]"))
		Expect(shop.call("GET", "/sources", "").Body).To(And(ContainSubstring(q.Address), Not(ContainSubstring(q.Name))))
	})

	It("maps an outbox's rows, keeps the start of one that is too large, and names rows that it cannot delete", func() {
		q := newQueue(brokerurl.Postgres)
		row := func(payload string) brokertest.Message {
			return brokertest.Message{Body: payload, Headers: map[string]string{"field": "paid", "tenant": "acme"}}
		}
		Expect(q.Put(ctx, row(`"`+strings.Repeat("é", 1<<20)+`"`), row(`{}`), row(`{"data": {"b": 1.0, "a": 2}}`))).To(Succeed())
		shop.secret("login", "endpoint", q.Credentials())
		shop.source("in", q.URL(brokerurl.Source, ""), "credentialsSecretName: login", `mapping: {field: '"order." + headers.field', payload: message.data}`)
		Eventually(shop.published).Should(HaveExactElements(
			beRejection("--max-payload-bytes", HaveField("Truncated", true), HaveField("Message", HaveLen(64<<10-1))),
			beRejection("mapping.payload"), beEvent("order.paid", "acme", `{"b": 1.0, "a": 2}`)))
		Eventually(q.Messages).WithArguments(ctx).Should(BeEmpty())
		Expect(shop.call("DELETE", "/tenants/acme/data", "").Status).To(Equal(204))
		Expect(shop.published()).To(BeEmpty())

		Expect(q.Exec(ctx, fmt.Sprintf("ALTER TABLE %s ENABLE ROW LEVEL SECURITY; CREATE POLICY reading ON %[1]s FOR SELECT USING (true)", q.Name))).To(Succeed())
		Expect(q.Put(ctx, row(`{"data": 1}`))).To(Succeed())
		Eventually(shop.sourceStatus).WithArguments("in").Should(haveCondition("Ready", "False", "not deleted"))
	})

	It("rejects an outbox row whose tenant is empty, a dot or two dots", func() {
		q := newQueue(brokerurl.Postgres)
		Expect(q.Exec(ctx, "INSERT INTO "+q.Name+" (field, tenant, payload) VALUES ('a', '', '1'), ('a', '.', '2'), ('a', '..', '3'), ('a', NULL, '4')")).To(Succeed())
		shop.secret("login", "endpoint", q.Credentials())
		shop.source("in", q.URL(brokerurl.Source, ""), "credentialsSecretName: login")
		Eventually(shop.published).Should(HaveExactElements(beRejection("use NULL"), beRejection("tenant"), beRejection("tenant"), beEvent("a", "", "4")))
	})

	It("names each cause for which a source is not read, and loses nothing meanwhile", func() {
		q := newQueue(brokerurl.NATS)
		Expect(q.Put(ctx, bodies(`{"field":"a","payload":1}`)...)).To(Succeed())
		awaitReason := func(name, reason string) {
			GinkgoHelper()
			Eventually(shop.sourceStatus).WithArguments(name).Should(HaveField("Conditions", ConsistOf(
				And(HaveField("Reason", reason), HaveField("Message", Not(ContainSubstring("hidden")))))))
		}
		shop.source("in", q.URL(brokerurl.Source, ""), "credentialsSecretName: login")
		shop.source("missing", q.Missing().URL(brokerurl.Source, ""), "credentialsSecretName: login")
		shop.source("mapped", q.URL(brokerurl.Source, ""), "mapping: {field: 'message.'}")
		shop.source("paused", q.URL(brokerurl.Source, ""), "credentialsSecretName: login", "paused: true")
		awaitReason("in", "SecretNotFound")
		awaitReason("mapped", "InvalidMapping")
		shop.secret("login", "endpoint", map[string]string{"username": "entrega", "password": "wrong"})
		awaitReason("in", "CredentialsRefused")
		Expect(q.Stop()).To(Succeed())
		awaitReason("in", "Unreachable")
		shop.secret("login", "endpoint", q.Credentials())
		Expect(q.Start(ctx)).To(Succeed())
		awaitReason("in", "Ready")
		awaitReason("missing", "NotFound")
		awaitReason("paused", "Paused")
		Eventually(shop.call).WithArguments("GET", "/sources", "").Should(HaveField("Body", MatchRegexp(
			`"reason":"Ready"[^}]*"backlog":\d.*"reason":"Paused"[^}]*"backlog":null`)))
		Expect(words(shop.plugin("sources"))).To(ContainSubstring("paused nats Paused unknown"))
		Expect(shop.published()).To(HaveExactElements(beEvent("a", "", "1")))
	})

	It("lets a tenant send to a broker through REST, and never shows the login", func() {
		q, acme := newQueue(brokerurl.NATS), shop.withKey(system.KeyOptions{Tenant: "acme"})
		created := acme.call("POST", "/webhook-endpoints",
			fmt.Sprintf(`{"url":%q,"credentials":{"username":"entrega","password":"wrong"}}`, q.URL(brokerurl.Destination, "")))
		Expect(created.Body).To(And(ContainSubstring(`"hasCredentials":true`), Not(ContainSubstring("wrong"))))
		path := "/webhook-endpoints/" + open[endpoint](created, 201).Data.ID
		Expect(acme.call("POST", path+"/test", "").Body).To(ContainSubstring("broker refused the credentials"))
		Expect(acme.call("PATCH", path, fmt.Sprintf(`{"credentials":%s}`, must(json.Marshal(q.Credentials())))).Status).To(Equal(200))
		id := shop.post(`{"field":"a","tenant":"acme","payload":[1, 2]}`).DeliveryIDs[0]
		Expect(shop.finished(id).Status).To(Equal("succeeded"))
		Expect(acme.call("GET", deliveriesPath+"/"+id, "").Body).To(ContainSubstring(`"responseStatus":null`))
		sent := get[sentRequest](acme, requestPath(id, ""))
		Expect(sent.Body).To(Equal("[1, 2]"))
		messages := must(q.Messages(ctx))
		Expect(messages).To(ConsistOf(HaveField("Body", sent.Body)))
		Expect(sent.Headers).To(HaveKey("webhook-signature"))
		for name, value := range sent.Headers {
			Expect(messages[0].Headers).To(HaveKeyWithValue(name, value))
		}
	})
})

var _ = Describe("Brokers in an installation", Label("brokers"), onSQLitePrograms, func() {
	AfterEach(deleteSources)

	It("opens an address to sources alone, and only when told to", func() {
		const other = "127.0.0.2:1"
		d := sys.Dispatchers[0]
		usual := d.Args
		DeferCleanup(func() {
			d.Args = usual
			Expect(d.Restart(ctx)).To(Succeed())
		})
		shop.source("in", "nats://"+other+"/events")
		Eventually(shop.sourceStatus).WithArguments("in").Should(haveCondition("Ready", "False", "--allow-source-cidr"))
		Expect(shop.call("POST", "/webhook-endpoints", `{"url":"nats://`+other+`/events"}`)).To(beRefusal(422, "--allow-scheme"))

		d.Args = nil
		for _, arg := range usual {
			d.Args = append(d.Args, strings.Replace(arg, "--allow-cidr=", "--allow-source-cidr=", 1))
		}
		d.Args = append(d.Args, "--allow-for-tenants", "--allow-scheme=nats")
		Expect(d.Restart(ctx)).To(Succeed())
		Eventually(shop.sourceStatus).WithArguments("in").Should(haveCondition("Ready", "False", "connection refused"))
		for i, tenant := range []string{"acme", ""} {
			for _, scheme := range []string{"nats", "http"} {
				field := fmt.Sprint(scheme, i)
				shop.endpoint(field, scheme+"://"+other+"/events", noRetries, "events: ["+field+"]", fmt.Sprintf("tenant: %q", tenant))
				encoded := map[string]string{"acme": `"acme"`, "": "null"}[tenant]
				id := shop.post(fmt.Sprintf(`{"field":%q,"tenant":%s,"payload":1}`, field, encoded)).DeliveryIDs[0]
				Expect(shop.finished(id).Error).To(HavePrefix("egress refused"))
			}
		}
	})

	It("runs the pages as written", func() {
		restartWith(nil, sourcesOnLoopback, "--allow-scheme=nats")
		in := newQueue(brokerurl.NATS)
		out, login := must(in.NewQueue(ctx, "")), []string{"NAME=" + in.Login.Name, "PASSWORD=" + in.Login.Secret}
		arrived := func() []string {
			return ids(must(out.Messages(ctx)), func(m brokertest.Message) string { return m.Body })
		}

		g := openGuide("destinations.md")
		g.run("Add one", append(login, "DESTINATION_URL="+out.URL(brokerurl.Destination, ""))...)
		shop.settle("warehouse")
		Expect(g.run("Try it")).To(ContainSubstring("acknowledged"))

		g = openGuide("sources.md")
		g.run("Add one", append(login, "SOURCE_URL="+in.URL(brokerurl.Source, ""))...)
		Expect(in.Put(ctx, bodies(`{"field": "order.paid", "payload": {"id": 1}}`)...)).To(Succeed())
		Eventually(arrived).Should(ContainElement(`{"id": 1}`))
		g.run("Messages of another shape")
		Expect(in.Put(ctx, bodies("not json", `{"status": "sent", "order": {"id": 2}}`)...)).To(Succeed())
		Eventually(arrived).Should(ContainElement(`{"id": 2}`))
		Expect(g.run("Rejected messages")).To(ContainSubstring("not json"))

		database := must(pgtest.NewPrivate(ctx))
		DeferCleanup(database.Close)
		g = openGuide("outbox.md")
		owner := database.AdminURL()
		g.run("1. Create the table", "SHOP_DATABASE="+owner.String(), "SHOP_ADDRESS="+owner.Host+owner.Path, "PASSWORD=it's $ecret")
		g.run("2. Tell Entrega where it is")
		g.run("3. Publish")
		Eventually(arrived).Should(ContainElement(`{"id": 81723}`))
		Expect(words(g.run("4. Check on it"))).To(MatchRegexp(`orders nats Ready \d+ 1 .* shop postgres Ready`))
	})
})
