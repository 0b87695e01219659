apiVersion: entrega.dev/v1
kind: EventType
metadata:
  name: order.paid
spec:
  description: An order was paid in full.
  schema:
    type: object
    required: [id, total]
    properties:
      id: {type: integer}
      total: {type: number, minimum: 0}
  example: {id: 81723, total: 149.9}
  validation: Enforce
  tags: ['"order:" + string(payload.id)']
---
# An object's name cannot hold capitals or "_", so this one gives the event's name in field.
apiVersion: entrega.dev/v1
kind: EventType
metadata:
  name: order.risk-scored
spec:
  field: order.risk_scored
  description: The fraud check has scored an order. Customers never see this.
  internal: true
  # A schema or an example may also be text, which every tool passes on as it is.
  schemaJSON: '{"properties": {"reviewer": {"type": ["string", "null"], "default": null}}}'
  exampleJSON: '{"score": 0.90, "reviewer": null}'
---
apiVersion: entrega.dev/v1
kind: EventType
metadata:
  name: order.completed
spec:
  description: Subscribe to order.paid instead.
  deprecated: true
