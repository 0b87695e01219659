overlay: 1.0.0
info: {title: Go types, version: "1"}
actions:
  - description: A payload keeps its bytes.
    target: $.components.schemas.*.properties.payload
    update: {x-go-type: json.RawMessage, x-go-type-skip-optional-pointer: true}
  - target: $.paths.*.*.requestBody.content.*.schema.properties.payload
    update: {x-go-type: json.RawMessage, x-go-type-skip-optional-pointer: true}
  - description: These describe what Entrega sends, not what it serves.
    target: $.webhooks
    remove: true
  - description: Nullable says null, so it needs no constant.
    target: $..enum[?(@ == null)]
    remove: true
