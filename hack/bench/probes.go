package main

// probe is one call to time. A call is "METHOD path body" or "kubectl arguments", with {names} for a subject's values.
type probe struct {
	call string
	// before runs ahead of each sample, untimed. The id in its reply is {made}, and a token in it makes the call.
	before string
	// once marks a call that leaves less to do for a second one.
	once bool
	// follows marks a command that runs until it is stopped. Its first output ends the sample.
	follows bool
}

const (
	historyPath   = "/apis/history.entrega.dev/v1/namespaces/{namespace}/"
	newEndpoint   = `POST /webhook-endpoints {"name":"made","url":"{url}","tenant":"made"}`
	newToken      = `POST /tenants/{tenant}/tokens {}`
	newEvent      = `POST /events {"field":"order.created","tenant":"{tenant}","payload":{}}`
	newestWaiting = "GET " + deliveriesPath + "status=pending&limit=1&endpointId={paused}"
)

// readProbes add filters and other subjects to the plain GET of each route, which is derived from the OpenAPI document.
var readProbes = []probe{
	{call: "GET /events?tenant={customer}"},
	{call: "GET /events?field=unknown"},
	{call: "GET /events?field=order.*&order=asc"},
	{call: "GET /events?endpointId={customerEndpoint}"},
	{call: "GET /events/{event}/routing?endpointId={endpoint}"},
	{call: "GET /webhook-endpoints?tenant={customer}"},
	{call: "GET /webhook-endpoints?externalId=unknown"},
	{call: "GET /webhook-endpoints?q=unknown"},
	{call: "GET /webhook-endpoints?health=failing"},
	{call: "GET /webhook-endpoints?health=healthy"},
	{call: "GET " + deliveriesPath + "status=pending"},
	{call: "GET " + deliveriesPath + "status=succeeded"},
	{call: "GET " + deliveriesPath + "status=failed"},
	{call: "GET " + deliveriesPath + "status=failed&endpointId={endpoint}"},
	{call: "GET " + deliveriesPath + "status=succeeded&endpointId={failed}"},
	{call: "GET " + deliveriesPath + "unresolved=true"},
	{call: "GET " + deliveriesPath + "tenant={customer}"},
	{call: "GET /webhook-endpoints/{failed}"},
	{call: "GET /webhook-endpoints/{failed}/missed"},
	{call: "GET /webhook-endpoints/{failed}/stats"},
	{call: "GET /webhook-endpoints/{paused}/stats"},
	{call: "GET /tenants?q=unknown"},
	{call: "GET /tenants?status=suspended"},
	{call: "GET /overview?tenant={tenant}"},
	{call: "GET /usage?tenant={customer}"},
	{call: "GET /audit?tenant={customer}"},
	{call: `POST /webhook-endpoints/{failed}/recover {"dryRun":true}`},

	{call: "GET " + historyPath + "deliveries?limit=50"},
	{call: "GET " + historyPath + "deliveries?limit=50&fieldSelector=spec.endpoint={name}"},
	{call: "GET " + historyPath + "deliveries?limit=50&fieldSelector=status.phase=Pending"},
	{call: "GET " + historyPath + "deliveries/{delivery}"},
	{call: "GET " + historyPath + "webhookevents?limit=50"},
	{call: "GET " + historyPath + "webhookevents?limit=50&fieldSelector=spec.tenant={customer}"},
	{call: "GET " + historyPath + "webhookevents/{event}"},
	{call: "POST " + historyPath + `endpointreports {"spec":{"endpoint":"{name}"}}`},
	{call: "POST " + historyPath + `endpointreports {"spec":{"endpoint":"{failedName}"}}`},
	{call: "POST " + historyPath + `endpointreports {"spec":{"endpoint":"{customerName}"}}`},
	{call: "POST " + historyPath + `attemptreports {"spec":{}}`},
	{call: "POST " + historyPath + `recoveryreports {"spec":{"endpoint":"{name}","id":"{recovery}"}}`},

	// This is a lookup from kube-apiserver's cache. With an etcd before 3.4.31 or 3.5.13, the plugin's go to etcd instead.
	{call: "GET /apis/entrega.dev/v1/namespaces/{namespace}/webhookendpoints?resourceVersion=0&fieldSelector=spec.tenant={customer}"},
	{call: "kubectl entrega version"},
	{call: "kubectl entrega outbox-schema"},
	{call: "kubectl entrega audit"},
	{call: "kubectl entrega audit {name}"},
	{call: "kubectl entrega export"},
	{call: "kubectl entrega export --tenant {customer} --secrets"},
	{call: "kubectl entrega import {importFile} --dry-run"},
	{call: "kubectl entrega key list"},
	{call: "kubectl entrega recover {failedName} --dry-run"},
	{call: "kubectl entrega request {delivery}"},
	{call: "kubectl entrega search --tenant {customer}"},
	{call: "kubectl entrega search"},
	{call: "kubectl entrega sources"},
	{call: "kubectl entrega status"},
	{call: "kubectl entrega status {name}"},
	{call: "kubectl entrega status {displayName}"},
	{call: "kubectl entrega tail", follows: true},
	{call: "kubectl entrega tail -A", follows: true},
	{call: "kubectl entrega usage"},
}

// writeProbes run last and in order, since they change what the others would find.
var writeProbes = []probe{
	{call: newEvent},
	{call: `POST /events/batch {"events":[{"field":"order.created","tenant":"{tenant}","payload":{}}]}`},
	{call: `POST /previews {"tenant":"{tenant}","filter":"true","field":"order.created","payload":{}}`},
	{call: newEndpoint},
	{call: `PATCH /webhook-endpoints/{made} {"name":"renamed"}`, before: newEndpoint},
	{call: "POST /webhook-endpoints/{made}/rotate-secret", before: newEndpoint},
	{call: "DELETE /webhook-endpoints/{made}", before: newEndpoint},
	{call: "POST /webhook-endpoints/{endpoint}/test"},
	{call: "POST /webhook-endpoints/{paused}/retry"},
	{call: "POST /webhook-endpoints/deliveries/{delivery}/redeliver"},
	{call: "POST /webhook-endpoints/deliveries/{made}/retry", before: newestWaiting},
	{call: "POST /webhook-endpoints/deliveries/{made}/cancel", before: newestWaiting},
	{call: `PATCH /tenants/{tenant} {"name":"Renamed"}`},
	{call: newToken},
	{call: "DELETE /tenants/{tenant}/tokens/{made}", before: newToken},
	{call: "DELETE /me/token", before: newToken},

	{call: "kubectl entrega publish order.created --tenant {tenant} -d {} --wait"},
	{call: "kubectl entrega test {name}"},
	{call: "kubectl entrega redeliver {delivery}"},
	{call: "kubectl entrega retry {pausedName}"},
	{call: "kubectl entrega cancel {made}", before: newestWaiting},
	{call: "kubectl entrega rotate-secret {name}"},
	{call: "kubectl entrega key create probe", once: true},
	{call: "kubectl entrega key revoke probe", once: true},
	{call: "kubectl entrega reactivate {failedName}", once: true},
	{call: "kubectl entrega dismiss {name}"},

	{call: "DELETE /events/{made}", before: newEvent},
	{call: "DELETE /tenants/{customer}/data", once: true},
	{call: "DELETE /tenants/{customer}", once: true},
	{call: "DELETE /webhook-endpoints/{failed}/missed", once: true},
}

// valueAfter names the value of a route's variable, by the word before it in the path.
var valueAfter = map[string]string{
	"events": "{event}", "deliveries": "{delivery}", "webhook-endpoints": "{endpoint}", "recoveries": "{recovery}", "tenants": "{tenant}",
}
