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

	"github.com/entrega-dev/entrega/internal/testenv/system"
)

const historyPath = "/apis/history.entrega.dev/v1"

// trespass is a request aimed at the tenant acme's records, and what each kind of stranger gets.
type trespass struct {
	scope, body                 string
	otherNamespace, otherTenant int
}

// trespasses has every REST route and every verb of the history API. A namespace's own lists and
// creates succeed for its key; the spec checks that they show and change nothing of the victim's.
var trespasses = map[string]trespass{
	"POST /events":                                      {"publish", `{"field":"e","payload":1,"tenant":"acme"}`, 202, 403},
	"POST /events/batch":                                {"publish", `{"events":[{"field":"e","payload":1,"tenant":"acme"}]}`, 202, 403},
	"GET /events":                                       {"read", "", 200, 200},
	"GET /events/{id}":                                  {"read", "", 404, 404},
	"GET /events/{id}/routing":                          {"read", "", 404, 404},
	"DELETE /events/{id}":                               {"manage", "", 404, 403},
	"DELETE /tenants/{tenant}/data":                     {"manage", "", 204, 403},
	"POST /webhook-endpoints":                           {"manage", `{"url":"` + unusedURL + `","events":["never"],"tenant":"acme"}`, 201, 403},
	"GET /webhook-endpoints":                            {"read", "", 200, 200},
	"GET /webhook-endpoints/{id}":                       {"read", "", 404, 404},
	"PATCH /webhook-endpoints/{id}":                     {"manage", `{"active":false}`, 404, 404},
	"DELETE /webhook-endpoints/{id}":                    {"manage", "", 404, 404},
	"POST /webhook-endpoints/{id}/test":                 {"manage", "", 404, 404},
	"POST /webhook-endpoints/{id}/recover":              {"manage", `{"since":"2020-01-01","includeMissed":true}`, 404, 404},
	"POST /webhook-endpoints/{id}/rotate-secret":        {"manage", "", 404, 404},
	"GET /webhook-endpoints/{id}/stats":                 {"read", "", 404, 404},
	"GET /usage":                                        {"read", "", 200, 200},
	"GET /overview":                                     {"read", "", 200, 200},
	"GET /webhook-endpoints/deliveries":                 {"read", "", 200, 200},
	"GET /webhook-endpoints/deliveries/{id}":            {"read", "", 404, 404},
	"POST /webhook-endpoints/deliveries/{id}/redeliver": {"manage", "", 404, 404},

	// A user is Forbidden in the victim's namespace; otherNamespace is the answer in their own.
	"get deliveries":              {"", "", 404, 0},
	"list deliveries":             {"", "", 200, 0},
	"create deliveries/redeliver": {"", `{}`, 404, 0},
	"get webhookevents":           {"", "", 404, 0},
	"list webhookevents":          {"", "", 200, 0},
	"create webhookevents":        {"", `{"spec":{"field":"e","tenant":"acme","payload":"1"}}`, 200, 0},
	"create endpointtests":        {"", `{"spec":{"endpoint":"crm"}}`, 404, 0},
	"create endpointrecoveries":   {"", `{"spec":{"endpoint":"crm","since":"2020-01-01T00:00:00Z"}}`, 404, 0},
	"create endpointreports":      {"", `{"spec":{"endpoint":"crm"}}`, 404, 0},
	"create attemptreports":       {"", `{"spec":{"endpoint":"crm"}}`, 200, 0},
}

func isolationSpecs() {
	It("has a row for every route and verb, and serves no watch or delete", func() {
		var document struct {
			Paths map[string]map[string]json.RawMessage
		}
		Expect(json.Unmarshal([]byte(request("GET", urls[0]+"/openapi.json", "").Body), &document)).To(Succeed())
		var served []string
		for path, methods := range document.Paths {
			for method := range methods {
				served = append(served, strings.ToUpper(method)+" "+path)
			}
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

	It("lets no key or user of another namespace or tenant see or change anything", func() {
		crm := newReceiver(500)
		endpointID := shop.endpoint("crm", crm.URL, "tenant: acme", noRetries)
		d := shop.finished(shop.post(`{"field":"e","payload":"private","tenant":"acme"}`).DeliveryIDs[0])
		snapshot := func() string {
			return shop.call("GET", "/events", "").Body + shop.call("GET", deliveriesPath, "").Body +
				shop.call("GET", "/webhook-endpoints", "").Body + shop.signingSecret("crm") + fmt.Sprint(len(crm.got()))
		}
		before := snapshot()
		discreet := Not(Or(ContainSubstring("private"), ContainSubstring(`"`+d.ID), ContainSubstring(`"`+d.EventID), ContainSubstring(`"`+endpointID)))
		neighbour, globex := newAccount(), shop.withKey(system.KeyOptions{Tenant: "globex"})
		without := map[string]*account{
			"publish": shop.withKey(system.KeyOptions{Scopes: []string{"read", "manage"}}),
			"read":    shop.withKey(system.KeyOptions{Scopes: []string{"publish", "manage"}}),
			"manage":  shop.withKey(system.KeyOptions{Scopes: []string{"publish", "read"}}),
		}
		neighbour.kubectl("create", "role", "all", "--verb=*", "--resource=*.history.entrega.dev")
		neighbour.kubectl("create", "rolebinding", "all", "--role=all", "--user=mallory")

		for route, t := range trespasses {
			By(route)
			verb, path, _ := strings.Cut(route, " ")
			id := endpointID
			if strings.Contains(path, "deliveries") {
				id = d.ID
			} else if strings.Contains(path, "events") {
				id = d.EventID
			}
			if t.scope == "" {
				trespassAsUser(verb, path, id, t, neighbour.Namespace, func(out string) { Expect(out).To(discreet) })
				continue
			}
			paths := []string{strings.NewReplacer("{id}", id, "{tenant}", "acme").Replace(path)}
			if t.otherNamespace == 200 {
				paths = append(paths, paths[0]+"?tenant=acme")
			}
			for _, path := range paths {
				for stranger, status := range map[*account]int{neighbour: t.otherNamespace, globex: t.otherTenant, without[t.scope]: 403, {}: 401} {
					r := stranger.call(verb, path, t.body)
					if Expect(r.Status).To(Equal(status), r.Body); status < 300 {
						Expect(r.Body).To(discreet)
					}
				}
			}
		}
		Expect(globex.deliveries("eventId=" + d.EventID)).To(BeEmpty())
		Expect(neighbour.deliveries("endpointId=" + endpointID)).To(BeEmpty())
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
