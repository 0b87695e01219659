package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/entrega-dev/entrega/hack/internal/apicall"
)

// orderType describes every member of the everyday payload.
const orderType = `
apiVersion: entrega.dev/v1
kind: EventType
metadata: {name: ` + orderField + `}
spec:
  validation: Enforce
  tags: ['"order:" + payload.id']
  schema:
    type: object
    required: [id, createdAt, status, currency, total, customer, lines]
    properties:
      id: {type: string, pattern: '^ord_[0-9a-f]+$'}
      createdAt: {type: string}
      status: {enum: [open, paid, refunded]}
      currency: {type: string, minLength: 3, maxLength: 3}
      total: {type: integer, minimum: 0}
      customer:
        type: object
        required: [id, email]
        properties: {id: {type: string}, email: {type: string}}
      lines:
        type: array
        items:
          type: object
          required: [id, sku, quantity, unitPrice]
          properties:
            id: {type: string}
            sku: {type: string}
            name: {type: string}
            quantity: {type: integer, minimum: 1}
            unitPrice: {type: integer, minimum: 0}
            taxable: {type: boolean}
`

// typedEvents compares the everyday load with the same under an enforced schema, a tag and one more signature.
func typedEvents(ctx context.Context, r *rig) (err error) {
	if err := r.install.useEmpty(ctx); err != nil {
		return err
	}
	if r.typed.Key == "" {
		if r.typed, err = r.makeTypedNamespace(ctx); err != nil {
			return err
		}
		if err := r.install.useEmpty(ctx); err != nil {
			return err
		}
	}
	err = poll(ctx, 100*time.Millisecond, time.Minute, func() error {
		if err := r.typed.Post(ctx, "/events", []byte(`{"field":"`+orderField+`","payload":{}}`)); !apicall.HasStatus(err, http.StatusUnprocessableEntity) {
			return errors.Join(errors.New("the schema is not enforced"), err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	l := r.everydayLoad(2 * shortRun)
	results, err := r.publisher.alternate(ctx, r.own("without", l), contender{"with", l, []caller{r.typed}})
	if err != nil {
		return err
	}
	newest, err := apicall.Data[[]struct{ Tags []string }](ctx, r.typed, http.MethodGet, "/events?limit=1", nil)
	if err != nil || len(newest) != 1 || len(newest[0].Tags) != 1 {
		return errors.Join(errors.New("the events were not tagged"), err)
	}
	const row = "Everyday with a schema enforced, a tag and one more signature: "
	r.report.note(row+"events a second", "%.0f", medianOf(results[1], rate))
	r.report.note(row+"against without", "%.2f", share(results[1], results[0]))
	return nil
}

// makeTypedNamespace keeps the event type away from the other parts, whose subscriptions would get warnings from it.
func (r *rig) makeTypedNamespace(ctx context.Context) (caller, error) {
	namespace, api, err := r.install.newNamespace(ctx, "typed")
	if err != nil {
		return api, err
	}
	file := filepath.Join(r.work.dir, "type.yaml")
	if err := os.WriteFile(file, []byte(orderType), 0o600); err != nil {
		return api, err
	}
	if _, err := r.install.sys.Kubectl(ctx, "create", "--namespace="+namespace, "--filename="+file); err != nil {
		return api, err
	}
	for i := range r.scaled(everydayTenants) {
		body := fmt.Appendf(nil, `{"url":%q,"events":[%q],"tenant":%q,"signatures":[{"preset":"stripe"}]}`, r.receivers.tlsURL, orderField, tenantName(i))
		if err := api.Post(ctx, "/webhook-endpoints", body); err != nil {
			return api, err
		}
	}
	return api, nil
}
