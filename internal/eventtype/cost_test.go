package eventtype_test

import (
	"fmt"
	"testing"

	"github.com/entrega-dev/entrega/internal/eventtype"
	"github.com/entrega-dev/entrega/internal/expr"
)

const orderType = `
validation: Enforce
tags: ['"order:" + string(payload.id)']
schema:
  type: object
  required: [id, createdAt, status, currency, total, customer, lines]
  additionalProperties: false
  properties:
    id: {type: string, pattern: "^ord_[0-9a-f]+$"}
    createdAt: {type: string, format: date-time}
    status: {enum: [open, paid, refunded]}
    currency: {type: string, minLength: 3, maxLength: 3}
    total: {type: integer, minimum: 0}
    customer: {type: object, required: [id, email], properties: {id: {type: string}, email: {type: string}}}
    lines: {type: array, minItems: 1, items: {$ref: "#/$defs/line"}}
  $defs:
    line:
      type: object
      required: [id, sku, quantity, unitPrice]
      properties:
        id: {type: string}
        sku: {type: string, maxLength: 32}
        name: {type: string}
        quantity: {type: integer, minimum: 1}
        unitPrice: {type: integer, minimum: 0}
        taxable: {type: boolean}
`

// order is an everyday payload of about 1 kB.
func order() []byte {
	text := []byte(`{"id":"ord_00c0ffee00c0ffee","createdAt":"2026-07-27T14:02:11.482Z","status":"paid","currency":"BRL","total":149900,` +
		`"customer":{"id":"cus_00c0ffee00c0","email":"linen.4711@example.com"},"lines":[`)
	for i := 0; len(text) < 960; i++ {
		text = fmt.Appendf(text, `{"id":"li_%010x","sku":"SKU-%05d","name":"walnut chair","quantity":%d,"unitPrice":%d,"taxable":true},`, i, i, 1+i, 19900+i)
	}
	return append(text[:len(text)-1], "]}"...)
}

// BenchmarkEvent measures what a type adds to each publish, among 500 types.
func BenchmarkEvent(b *testing.B) {
	catalogue, payload := &eventtype.Catalogue{}, order()
	for i := range 498 {
		catalogue.Put(object(fmt.Sprint("other.", i), `{}`))
	}
	catalogue.Put(object("tag", `tags: ['"order:" + string(payload.id)']`))
	catalogue.Put(object("schema-and-tag", orderType))
	for _, field := range []string{"no-type", "tag", "schema-and-tag"} {
		b.Run(field, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				entry, _ := catalogue.Lookup("shop", field)
				if entry.Type == nil {
					continue
				}
				rules, event := entry.Rules(), expr.NewEvent(field, "acme", payload)
				if field == "schema-and-tag" {
					value, _ := event.Payload()
					if violations, err := rules.Schema.Check("payload", value, len(payload)); violations != nil || err != nil {
						b.Fatal(violations, err)
					}
				}
				if tags, _, err := rules.Tags[0].Evaluate(event, 8); len(tags) != 1 {
					b.Fatal(tags, err)
				}
			}
		})
	}
}
