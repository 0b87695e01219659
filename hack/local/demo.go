package main

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/entrega-dev/entrega/internal/sleep"
)

//go:embed demo-types.yaml
var demoTypes string

const (
	// demoBacklog is how many events are published at once, so that no screen starts empty.
	demoBacklog = 240
	demoGap     = 400 * time.Millisecond
)

// demoEndpoint is one of a customer's endpoints. receiver is a path of demoReceivers, and settings more members of its JSON.
type demoEndpoint struct{ name, receiver, settings string }

var demoTenants = []struct {
	id, name  string
	endpoints []demoEndpoint
}{
	{portalTenant, "Acme Retail", []demoEndpoint{
		{"Order pipeline", "healthy", `"events":["order.*"],"headers":{"X-Shop":"main"}`},
		{"Data warehouse", "slow", `"events":["*"]`},
		{"Large invoices", "flaky", `"events":["invoice.*"],"filter":"payload.total > 10000","retry":{"intervals":["10s","1m","5m"]}`},
		{"Support desk", "outage", `"events":["customer.*","order.refunded"],"autoDisable":{"afterFailures":8}`},
		{"Shipping", "crashing", `"events":["*"]`},
	}},
	{"globex", "Globex", []demoEndpoint{{"Production", "healthy", `"events":["*"]`}, {"Staging", "healthy", `"events":["*"],"paused":true`}}},
	{"initech", "Initech", []demoEndpoint{{"Billing", "failing", `"events":["invoice.*"],"autoDisable":{"afterFailures":1000}`}}},
	{"northwind", "Northwind Traders", []demoEndpoint{{"Fulfilment", "flaky", `"events":["order.*"]`}}},
	{"contoso", "Contoso", []demoEndpoint{
		{"CRM", "healthy", `"events":["customer.*"]`},
		{"Loyalty", "healthy", `"events":["*"],"filter":"payload.tier == 'gold'"`},
	}},
}

// fillDemo adds event types, tenants with their endpoints, and some history.
func (t *tour) fillDemo(ctx context.Context) error {
	if _, err := t.create(ctx, demoTypes); err != nil {
		return err
	}
	for _, tenant := range demoTenants {
		if err := t.api.Do(ctx, http.MethodPatch, "/tenants/"+tenant.id, fmt.Appendf(nil, `{"name":%q}`, tenant.name), io.Discard); err != nil {
			return err
		}
		for _, e := range tenant.endpoints {
			body := fmt.Sprintf(`{"tenant":%q,"name":%q,"url":%q,%s}`, tenant.id, e.name, t.receiver.url+demoPath+e.receiver, e.settings)
			if err := t.api.Post(ctx, "/webhook-endpoints", []byte(body)); err != nil {
				return err
			}
		}
	}
	for range demoBacklog {
		if err := t.publishDemoEvent(ctx); err != nil {
			return err
		}
	}
	return nil
}

// keepPublishing reports a failure and goes on, since trying things out may well cause one.
func (t *tour) keepPublishing(ctx context.Context) {
	for sleep.For(ctx, demoGap) {
		if err := t.publishDemoEvent(ctx); err != nil && ctx.Err() == nil {
			t.receiver.show("the demo could not publish: %v", err)
		}
	}
}

func (t *tour) publishDemoEvent(ctx context.Context) error {
	t.published++
	tenant := portalTenant
	if rand.IntN(2) == 0 {
		tenant = demoTenants[rand.IntN(len(demoTenants))].id
	}
	id, customer, total := 81_700+t.published, rand.IntN(900)+100, rand.IntN(30_000)+500
	order := fmt.Sprintf(`{"id":%d,"total":%d,"currency":"USD","customerId":"cus_%d","lines":[{"sku":"SKU-%04d","quantity":%d}]}`,
		id, total, customer, rand.IntN(10_000), 1+rand.IntN(4))
	invoice := fmt.Sprintf(`{"id":"inv_%d","total":%d,"currency":"USD","ledgerEntry":%d}`, id, total, 9_007_199_254_740_993+id)
	person := fmt.Sprintf(`{"id":"cus_%d","email":"customer%[1]d@example.com"}`, customer)
	events := [][2]string{
		{"order.created", order}, {"order.created", order}, {"order.paid", order}, {"order.paid", order}, {"order.refunded", order},
		{"invoice.issued", invoice}, {"invoice.overdue", invoice}, {"customer.created", person}, {"customer.updated", person},
	}
	e := events[rand.IntN(len(events))]
	return t.api.Post(ctx, "/events", fmt.Appendf(nil, `{"tenant":%q,"field":%q,"payload":%s}`, tenant, e[0], e[1]))
}
