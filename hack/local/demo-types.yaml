apiVersion: entrega.dev/v1
kind: EventType
metadata: {name: order.created}
spec:
  description: An order was placed.
  schema:
    type: object
    required: [id, total, currency]
    properties:
      id: {type: integer, description: The order's number.}
      total: {type: integer, description: In the currency's smallest unit.}
      currency: {type: string, enum: [USD, EUR, BRL]}
      customerId: {type: string}
      lines:
        type: array
        items:
          type: object
          required: [sku, quantity]
          properties:
            sku: {type: string}
            quantity: {type: integer, minimum: 1}
  example: {id: 81723, total: 12900, currency: USD, customerId: cus_412, lines: [{sku: SKU-0042, quantity: 2}]}
  tags: ['"order:" + string(payload.id)']
  validation: Enforce
---
apiVersion: entrega.dev/v1
kind: EventType
metadata: {name: order.paid}
spec:
  description: An order was paid in full.
  schema: {type: object, required: [id, total], properties: {id: {type: integer}, total: {type: integer}}}
  example: {id: 81723, total: 12900, currency: USD}
  tags: ['"order:" + string(payload.id)']
---
apiVersion: entrega.dev/v1
kind: EventType
metadata: {name: order.refunded}
spec:
  description: An order was refunded, in part or in full.
  schema: {type: object, required: [id, total], properties: {id: {type: integer}, total: {type: integer}}}
  example: {id: 81723, total: 12900, currency: USD}
  tags: ['"order:" + string(payload.id)']
---
apiVersion: entrega.dev/v1
kind: EventType
metadata: {name: order.settled}
spec:
  description: Use order.paid instead.
  deprecated: true
---
apiVersion: entrega.dev/v1
kind: EventType
metadata: {name: invoice.issued}
spec:
  description: An invoice was sent to a customer.
  schema: {type: object, required: [id, total], properties: {id: {type: string}, total: {type: integer}, ledgerEntry: {type: integer}}}
  example: {id: inv_81723, total: 12900, currency: USD}
---
apiVersion: entrega.dev/v1
kind: EventType
metadata: {name: invoice.overdue}
spec:
  description: An invoice has passed its due date unpaid.
  schema: {type: object, required: [id, total], properties: {id: {type: string}, total: {type: integer}, ledgerEntry: {type: integer}}}
  example: {id: inv_81723, total: 12900, currency: USD}
---
apiVersion: entrega.dev/v1
kind: EventType
metadata: {name: customer.created}
spec:
  description: A customer signed up.
  schema: {type: object, required: [id], properties: {id: {type: string}, email: {type: string, format: email}}}
  example: {id: cus_412, email: customer412@example.com}
---
apiVersion: entrega.dev/v1
kind: EventType
metadata: {name: customer.updated}
spec:
  description: A customer's details changed.
  schema: {type: object, required: [id], properties: {id: {type: string}, email: {type: string, format: email}}}
  example: {id: cus_412, email: customer412@example.com}
---
apiVersion: entrega.dev/v1
kind: EventType
metadata: {name: risk.scored}
spec:
  description: An order was given a fraud score.
  internal: true
