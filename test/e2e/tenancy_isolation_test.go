package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/internal/testenv/oidctest"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

const historyPath = "/apis/history.entrega.dev/v1"

// trespass is a request aimed at the tenant acme's records, and what each kind of stranger gets.
type trespass struct {
	scope, body                 string
	otherNamespace, otherTenant int
}

// anyScope marks a REST route that needs none.
const anyScope = "any"

// ownCredential marks a REST route that names no record and ends its caller's token. tenancy_signout_test.go shows that it ends no other.
const ownCredential = "own"

// anonymous marks a step of signing in, which takes no credential. The spec aims the last one at the victim by itself.
const anonymous = "anonymous"

// trespasses has every REST route and every verb of the history API. A namespace's own lists and
// creates succeed for its key; the spec checks that they show and change nothing of the victim's.
var trespasses = map[string]trespass{
	"POST /events":                                      {"publish", `{"field":"e","payload":1,"tenant":"acme"}`, 202, 403},
	"POST /events/batch":                                {"publish", `{"events":[{"field":"e","payload":1,"tenant":"acme"}]}`, 202, 403},
	"GET /events":                                       {"read", "", 200, 200},
	"GET /events/{id}":                                  {"read", "", 404, 404},
	"GET /events/{id}/routing":                          {"read", "", 404, 404},
	"DELETE /events/{id}":                               {"manage", "", 404, 403},
	"DELETE /events":                                    {"manage", "", 204, 403},
	"DELETE /tenants/{tenant}/data":                     {"manage", "", 204, 403},
	"POST /webhook-endpoints":                           {"manage", `{"url":"` + unusedURL + `","events":["never"],"tenant":"acme"}`, 201, 403},
	"GET /webhook-endpoints":                            {"read", "", 200, 200},
	"GET /webhook-endpoints/{id}":                       {"read", "", 404, 404},
	"PATCH /webhook-endpoints/{id}":                     {"manage", `{"active":false}`, 404, 404},
	"DELETE /webhook-endpoints/{id}":                    {"manage", "", 404, 404},
	"POST /webhook-endpoints/{id}/test":                 {"manage", "", 404, 404},
	"POST /webhook-endpoints/{id}/verify":               {"manage", "", 404, 404},
	"POST /webhook-endpoints/{id}/recover":              {"manage", `{"since":"2020-01-01","includeMissed":true}`, 404, 404},
	"POST /webhook-endpoints/{id}/retry":                {"manage", "", 404, 404},
	"GET /webhook-endpoints/{id}/missed":                {"read", "", 404, 404},
	"DELETE /webhook-endpoints/{id}/missed":             {"manage", "", 404, 404},
	"POST /webhook-endpoints/deliveries/{id}/retry":     {"manage", "", 404, 404},
	"POST /webhook-endpoints/deliveries/{id}/cancel":    {"manage", "", 404, 404},
	"POST /webhook-endpoints/{id}/rotate-secret":        {"manage", "", 404, 404},
	"GET /webhook-endpoints/{id}/stats":                 {"read", "", 404, 404},
	"GET /webhook-endpoints/{id}/signatures":            {"read", "", 404, 404},
	"GET /usage":                                        {"read", "", 200, 200},
	"GET /overview":                                     {"read", "", 200, 200},
	"GET /webhook-endpoints/deliveries":                 {"read", "", 200, 200},
	"GET /webhook-endpoints/deliveries/{id}":            {"read", "", 404, 404},
	"GET /webhook-endpoints/deliveries/{id}/request":    {"read", "", 404, 404},
	"POST /webhook-endpoints/deliveries/{id}/redeliver": {"manage", "", 404, 404},
	"GET /webhook-endpoints/{id}/secret":                {"manage", "", 404, 404},
	"GET /audit":                                        {"read", "", 200, 200},
	"POST /audit":                                       {"manage", `{"action":"secret.exported","tenant":"acme"}`, 403, 403},
	"GET /event-types":                                  {"read", "", 200, 200},
	"GET /event-types/openapi.json":                     {"read", "", 200, 200},
	"POST /previews":                                    {"read", `{"field":"ledger","filter":"payload.note != ''"}`, 422, 422},
	"GET /me":                                           {anyScope, "", 200, 200},
	"GET /me/theme":                                     {anyScope, "", 200, 200},
	"DELETE /me/token":                                  {ownCredential, "", 0, 0},
	"POST /sign-in/start":                               {anonymous, "", 0, 0},
	"POST /sign-in/finish":                              {anonymous, "", 0, 0},
	"POST /sign-in/token":                               {anonymous, "", 0, 0},
	"GET /console-tokens":                               {"read", "", 200, 403},
	"DELETE /console-tokens/{id}":                       {"manage", "", 404, 403},
	"GET /sources":                                      {"read", "", 200, 403},
	"GET /keys":                                         {"read", "", 200, 403},
	"GET /tenants":                                      {"read", "", 200, 403},
	"GET /tenants/{tenant}":                             {"read", "", 200, 403},
	"PATCH /tenants/{tenant}":                           {"manage", `{"suspended":true}`, 200, 403},
	"DELETE /tenants/{tenant}":                          {"manage", "", 200, 403},
	"POST /tenants/{tenant}/tokens":                     {"manage", "", 201, 403},
	"GET /tenants/{tenant}/tokens":                      {"read", "", 200, 403},
	"DELETE /tenants/{tenant}/tokens/{id}":              {"manage", "", 404, 403},

	// The id of a recovery that exists, under another endpoint, is in the store's specs.
	"GET /webhook-endpoints/{id}/recoveries/{recoveryId}": {"read", "", 404, 404},

	// A user is Forbidden in the victim's namespace; otherNamespace is the answer in their own.
	"get deliveries":              {"", "", 404, 0},
	"list deliveries":             {"", "", 200, 0},
	"create deliveries/redeliver": {"", `{}`, 404, 0},
	"get webhookevents":           {"", "", 404, 0},
	"list webhookevents":          {"", "", 200, 0},
	"create webhookevents":        {"", `{"spec":{"field":"e","tenant":"acme","payload":"1"}}`, 200, 0},
	"create endpointtests":        {"", `{"spec":{"endpoint":"crm"}}`, 404, 0},
	"create endpointrecoveries":   {"", `{"spec":{"endpoint":"crm","since":"2020-01-01T00:00:00Z"}}`, 404, 0},
	"create deliveries/retry":     {"", `{}`, 404, 0},
	"create deliveries/cancel":    {"", `{}`, 404, 0},
	"create endpointretries":      {"", `{"spec":{"endpoint":"crm"}}`, 404, 0},
	"create recoveryreports":      {"", `{"spec":{"endpoint":"crm","id":"whr_01J8ZM4T5R7N8M1ABV0W9X2Y3Q"}}`, 404, 0},
	"create endpointreports":      {"", `{"spec":{"endpoint":"crm"}}`, 404, 0},
	"create consoletokens":        {"", `{}`, 200, 0},
	"create attemptreports":       {"", `{"spec":{"endpoint":"crm"}}`, 200, 0},
}

var _ = Describe("Keys and isolation", Label("tenancy"), onBothDatabases, func() {
	It("has a row for every route and verb, and serves no watch or delete", func() {
		var served []string
		for _, route := range documentedRoutes() {
			served = append(served, route.method+" "+route.path)
		}
		var discovery metav1.APIResourceList
		Expect(json.Unmarshal([]byte(shop.kubectl("get", "--raw", historyPath)), &discovery)).To(Succeed())
		for _, resource := range discovery.APIResources {
			for _, verb := range resource.Verbs {
				served = append(served, verb+" "+resource.Name)
			}
		}
		Expect(served).To(ConsistOf(slices.Collect(maps.Keys(trespasses))))
	})

	It("lets no key, token, ServiceAccount or user of another namespace or tenant see or change anything", func() {
		// The harness has no flags, so only the real programs have a provider.
		var provider *oidctest.Provider
		if len(sys.Dispatchers) > 0 {
			provider = restartWithProvider(oidctest.Behaviour{})
		}
		crm := newReceiver(500)
		shop.eventType("ledger", "internal: true", "example: {note: private}")
		endpointID := shop.endpoint("crm", crm.URL, "tenant: acme", noRetries)
		madeByREST := open[endpoint](shop.call("POST", "/webhook-endpoints",
			`{"name":"private","url":"`+unusedURL+`","events":["never"],"tenant":"acme"}`), 201).Data
		d := shop.finished(shop.post(`{"field":"e","payload":"private","tenant":"acme","tags":["private"]}`).DeliveryIDs[0])
		Expect(shop.call("PATCH", "/tenants/acme", `{"name":"private"}`).Status).To(Equal(200))
		tokenID := shop.token("acme", `{"name":"private"}`).ID
		shop.administrators("private")
		consoleID := get[[]consoleToken](shop, "/console-tokens")[0].ID
		Expect(shop.call("POST", "/previews", trespasses["POST /previews"].body).Status).To(Equal(200))
		Eventually(shop.call).WithArguments("GET", "/usage?tenant=acme", "").Should(HaveField("Body", ContainSubstring(`"failed":1`)))
		Eventually(shop.call).WithArguments("GET", "/webhook-endpoints/"+madeByREST.ID, "").Should(HaveField("Body", ContainSubstring(`"ready":true`)))
		snapshot := func() (state []string) {
			for _, path := range []string{
				"/events", deliveriesPath, "/webhook-endpoints", "/tenants/acme", "/tenants/acme/tokens", "/webhook-endpoints/" + madeByREST.ID + "/secret",
				"/console-tokens",
			} {
				state = append(state, shop.call("GET", path, "").Body)
			}
			return append(state, shop.signingSecret("crm"), fmt.Sprint(len(crm.got())))
		}
		before := snapshot()
		discreet := Not(Or(ContainSubstring("private"), ContainSubstring(`"failed":1`), ContainSubstring(madeByREST.Secret), ContainSubstring(`"`+madeByREST.ID),
			ContainSubstring(`"`+d.ID), ContainSubstring(`"`+d.EventID), ContainSubstring(`"`+endpointID), ContainSubstring(`"`+tokenID)))

		neighbour, globex := newAccount(), shop.withKey(system.KeyOptions{Tenant: "globex"})
		otherNamespace := append(neighbour.administrators("mallory"), neighbour)
		if provider != nil {
			ticket := logIn(provider, "mallory").finish(urls[0]).Ticket
			Expect(openNamespace(urls[0], ticket, shop.Namespace)).To(beRefusal(403, "RBAC"))
			otherNamespace = append(otherNamespace, open[token](openNamespace(urls[0], ticket, neighbour.Namespace), 201).Data.bearer())
		}
		otherTenant := []*account{globex, shop.token("globex", "").bearer()}
		without := map[string]*account{
			"publish": shop.withKey(system.KeyOptions{Scopes: []string{"read", "manage"}}),
			"read":    shop.withKey(system.KeyOptions{Scopes: []string{"publish", "manage"}}),
			"manage":  shop.withKey(system.KeyOptions{Scopes: []string{"publish", "read"}}),
		}

		// In reverse, so that the neighbour offboards its own acme after everything else.
		for _, route := range slices.Backward(slices.Sorted(maps.Keys(trespasses))) {
			By(route)
			t := trespasses[route]
			if t.scope == ownCredential || t.scope == anonymous {
				continue
			}
			verb, path, _ := strings.Cut(route, " ")
			ids := []string{endpointID, madeByREST.ID}
			switch {
			case strings.Contains(path, "deliveries"):
				ids = []string{d.ID}
			case strings.Contains(path, "events"):
				ids = []string{d.EventID}
			case strings.Contains(path, "tokens"):
				ids = []string{tokenID, consoleID}
			}
			if t.scope == "" {
				trespassAsUser(verb, path, ids[0], t, neighbour.Namespace, func(out string) { Expect(out).To(discreet) })
				continue
			}
			strangers := map[*account]int{{}: 401}
			for _, stranger := range otherNamespace {
				strangers[stranger] = t.otherNamespace
			}
			for _, stranger := range otherTenant {
				strangers[stranger] = t.otherTenant
			}
			if t.scope != anyScope {
				strangers[without[t.scope]] = 403
			}
			for _, path := range aimedPaths(route, ids) {
				for stranger, status := range strangers {
					r := stranger.call(verb, path, t.body)
					if route == "DELETE /tenants/{tenant}" && r.Status == 202 {
						r.Status = 200
					}
					Expect(r.Status).To(Equal(status), r.Body)
					if status < 300 {
						Expect(r.Body).To(discreet)
					}
				}
			}
		}
		Expect(globex.deliveries("eventId=" + d.EventID)).To(BeEmpty())
		Expect(neighbour.deliveries("endpointId=" + endpointID)).To(BeEmpty())
		for _, stranger := range append(otherNamespace, otherTenant...) {
			for _, query := range []string{"/events?tag=private", "/events?q=private", "/events?endpointId=" + endpointID, "/audit?endpointId=" + madeByREST.ID} {
				Expect(get[[]json.RawMessage](stranger, query)).To(BeEmpty(), query)
			}
		}
		Expect(snapshot()).To(Equal(before))
		Expect(shop.withKey(system.KeyOptions{Tenant: "acme"}).delivery(d.ID)).To(Equal(d))
	})

	It("takes a key with a trailing newline, and refuses one that is short, doubled, revoked or has an empty tenant", func() {
		status := func(key string) int {
			return request("GET", urls[0]+"/events", "", "Authorization", "bearer "+key).Status
		}
		key := func(name string) string { return "sk_live_" + name + "_" + shop.Namespace + "_0123456789" }
		shop.secret("short", "api-key", map[string]string{"key": "sk_live_short"})
		shop.secret("empty-tenant", "api-key", map[string]string{"key": key("empty"), "tenant": ""})
		shop.secret("signing", "endpoint", map[string]string{"key": key("signing")})
		shop.secret("good", "api-key", map[string]string{"key": key("good") + "\n"})
		Eventually(status).WithArguments(key("good")).Should(Equal(200))
		for _, refused := range []string{"sk_live_short", key("empty"), key("signing")} {
			Expect(status(refused)).To(Equal(401), refused)
		}
		copycat := newAccount()
		copycat.secret("copy", "api-key", map[string]string{"key": key("good")})
		Eventually(status).WithArguments(key("good")).Should(Equal(401))
		copycat.kubectl("delete", "secret", "copy")
		Eventually(status).WithArguments(key("good")).Should(Equal(200))
		shop.kubectl("delete", "secret", "good")
		Eventually(status).WithArguments(key("good")).Should(Equal(401))
	})
})

// administrators gives a user and a ServiceAccount every right in the namespace. It returns the user's
// console token and the ServiceAccount's token.
func (a *account) administrators(user string) []*account {
	GinkgoHelper()
	a.kubectl("create", "serviceaccount", "app")
	a.kubectl("create", "role", "all", "--verb=*", "--resource=*.history.entrega.dev,*.entrega.dev")
	a.kubectl("create", "rolebinding", "all", "--role=all", "--user="+user, "--serviceaccount="+a.Namespace+":app")
	var console historyv1.ConsoleToken
	issued := must(a.tryKubectl("{}", "--as="+user, "create", "-f", "-", "--raw", historyPath+"/namespaces/"+a.Namespace+"/consoletokens"))
	Expect(json.Unmarshal([]byte(issued), &console)).To(Succeed())
	return []*account{bearer(console.Status.Token), bearer(strings.TrimSpace(a.kubectl("create", "token", "app", "--audience=entrega")))}
}

// aimedPaths fills in a route's variables, and also names the victim in the query where the route takes that.
func aimedPaths(route string, ids []string) (paths []string) {
	if route == "DELETE /events" {
		return []string{"/events?tag=private", "/events?tag=private&tenant=acme"}
	}
	_, path, _ := strings.Cut(route, " ")
	for _, id := range ids {
		paths = append(paths, strings.NewReplacer("{id}", id, "{tenant}", "acme", "{recoveryId}", "whr_01J8ZM4T5R7N8M1ABV0W9X2Y3Q").Replace(path))
	}
	for _, documented := range documentedRoutes() {
		if documented.method+" "+documented.path == route && slices.Contains(documented.Parameters, parameter{Name: "tenant", In: "query"}) {
			paths = append(paths, paths[0]+"?tenant=acme")
		}
	}
	return slices.Compact(paths)
}

func trespassAsUser(verb, resource, id string, t trespass, home string, checkOutput func(string)) {
	GinkgoHelper()
	if name, sub, isSub := strings.Cut(resource, "/"); isSub {
		resource = name + "/" + id + "/" + sub
	} else if verb == "get" {
		resource += "/" + id
	}
	try := func(scope string) (string, error) {
		if verb == "create" {
			return shop.tryKubectl(t.body, "--as=mallory", "create", "-f", "-", "--raw", historyPath+scope+resource)
		}
		return shop.tryKubectl("", "--as=mallory", "get", "--raw", historyPath+scope+resource)
	}
	Expect(try("/namespaces/" + shop.Namespace + "/")).Error().To(MatchError(ContainSubstring("Forbidden")))
	if verb == "list" {
		Expect(try("/")).Error().To(MatchError(ContainSubstring("Forbidden")))
		resource += "?fieldSelector=metadata.namespace=" + shop.Namespace
	}
	if out, err := try("/namespaces/" + home + "/"); t.otherNamespace == 404 {
		Expect(err).To(MatchError(ContainSubstring("NotFound")))
	} else {
		checkOutput(must(out, err))
	}
}
