package e2e_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// These stand-ins use the routes and keys of each service's OpenAPI document. Each takes the members in which an
// endpoint differs from a plain one, by the endpoint's id, and returns the variables that docs/moving.md asks for.

// newOldAPI stands in for another product's API. It has a reply for each path and query.
func newOldAPI(token string, replies map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if body, known := replies[req.RequestURI]; known && req.Header.Get("Authorization") == "Bearer "+token {
			_, _ = io.WriteString(w, body)
		} else {
			http.NotFound(w, req)
		}
	}))
	DeferCleanup(server.Close)
	return server.URL
}

// objectOf returns a JSON object. A later member replaces an earlier one of the same name.
func objectOf(members ...string) string {
	GinkgoHelper()
	object := map[string]json.RawMessage{}
	for _, some := range members {
		Expect(json.Unmarshal([]byte("{"+some+"}"), &object)).To(Succeed(), some)
	}
	return string(must(json.Marshal(object)))
}

func arrayOf(members map[string]string, idKey, plain string) string {
	var objects []string
	for _, id := range slices.Sorted(maps.Keys(members)) {
		objects = append(objects, objectOf(fmt.Sprintf(`%q: %q`, idKey, id), plain, members[id]))
	}
	return "[" + strings.Join(objects, ",") + "]"
}

// svixWith also takes replies by their path below an application's endpoints. An empty one is a 404.
func svixWith(endpoints, others map[string]string) []string {
	const list = "/api/v1/app/app_1/endpoint"
	replies := map[string]string{
		"/api/v1/app":                `{"data": [{"id": "app_0", "uid": null}], "iterator": "app_0", "done": false}`,
		"/api/v1/app?iterator=app_0": `{"data": [{"id": "app_1", "uid": "acme"}], "iterator": null, "done": true}`,
		"/api/v1/app/app_0/endpoint": `{"data": [], "iterator": null, "done": true}`,
		list:                         `{"data": ` + arrayOf(endpoints, "id", `"url": "`+unusedURL+`", "description": "", "disabled": false`) + `, "done": true}`,
	}
	for id := range endpoints {
		replies[list+"/"+id+"/secret"] = `{"key": "whsec_` + base64.StdEncoding.EncodeToString([]byte(heldSecret)) + `"}`
		replies[list+"/"+id+"/headers"] = `{"headers": {"X-Team": "7"}, "sensitive": []}`
	}
	for path, reply := range others {
		replies[list+"/"+path] = reply
	}
	maps.DeleteFunc(replies, func(_, reply string) bool { return reply == "" })
	return []string{"SVIX_TOKEN=t", "SVIX_URL=" + newOldAPI("t", replies)}
}

// convoySubscription has the members in which it, and the filter of its one event type, differ from plain ones.
type convoySubscription struct{ endpoint, event, members, typeFilter string }

func convoyWith(endpoints map[string]string, subscriptions []convoySubscription) []string {
	const project, noFilter = "/api/v1/projects/p1/", `"headers": {}, "body": {}, "query": null, "path": null`
	replies, subscribed := map[string]string{}, map[string]string{}
	for i, s := range subscriptions {
		id := fmt.Sprint("sub_", i)
		subscribed[id] = fmt.Sprintf(`"endpoint_metadata": {"uid": %q}, "filter_config": {"event_types": [%q], "filter": {"is_flattened": true, %s}}, %s`,
			s.endpoint, s.event, noFilter, cmp.Or(s.members, `"function": null`))
		replies[project+"subscriptions/"+id+"/filters"] = `{"data": [` + objectOf(noFilter, `"enabled_at": "2026-01-01T00:00:00Z"`, s.typeFilter) + `]}`
	}
	for list, items := range map[string]string{
		"subscriptions": arrayOf(subscribed, "uid", `"source_metadata": null`),
		"endpoints": arrayOf(endpoints, "uid", fmt.Sprintf(`"status": "active", "owner_id": "globex", "url": %q, "name": "Globex", "advanced_signatures": true,
			"rate_limit": 0, "content_type": "application/json", "authentication": null,
			"secrets": [{"value": "rolled-0123456789", "expires_at": "2026-01-01T00:00:00Z"}, {"value": %q, "expires_at": null}]`, unusedURL, heldSecret)),
	} {
		replies[project+list] = `{"data": {"content": [], "pagination": {"has_next_page": true, "next_page_cursor": "c2"}}}`
		replies[project+list+"?next_page_cursor=c2"] = `{"data": {"content": ` + items + `, "pagination": {"has_next_page": false}}}`
	}
	return []string{"CONVOY_KEY=k", "CONVOY_URL=" + newOldAPI("k", replies) + strings.TrimSuffix(project, "/")}
}

func outpostWith(g *guide, destinations map[string]string) []string {
	g.write("tenants.txt", "empty\r\n\r\ninitech")
	plain := fmt.Sprintf(`"type": "webhook", "disabled_at": null, "topics": ["order.paid"], "config": {"url": %q}, "credentials": {"secret": %q}`, unusedURL, heldSecret)
	return []string{"OUTPOST_KEY=k", "OUTPOST_URL=" + newOldAPI("k", map[string]string{
		"/api/v1/tenants/empty/destinations": `[]`, "/api/v1/tenants/initech/destinations": arrayOf(destinations, "id", plain),
	}) + "/api/v1"}
}
