openapi: 3.1.0
info: {title: Shop, version: "1"}
webhooks:
  order.paid:
    post:
      summary: An order was paid in full.
      requestBody:
        $ref: "#/components/requestBodies/Order"
  Category_Changed:
    post:
      deprecated: true
      description: A category moved.
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Category"
components:
  requestBodies:
    Order:
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Order"
          examples:
            first:
              $ref: "#/components/examples/Order"
  examples:
    Order:
      value: {id: 9007199254740993, on: 2026-07-27, total: {cents: 1250}}
  schemas:
    Money:
      type: object
      properties:
        cents: {type: integer}
    Order:
      type: object
      required: [id]
      properties:
        id: {type: integer}
        on: {type: string}
        total:
          $ref: "#/components/schemas/Money"
          description: With tax.
    Category:
      type: object
      examples: [{}]
      properties:
        parent:
          $ref: "#/components/schemas/Category"
