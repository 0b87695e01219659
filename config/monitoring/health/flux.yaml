# Part of a Flux Kustomization that has "wait: true". An endpoint that is paused or switched off by hand is as intended.
spec:
  healthCheckExprs:
    - apiVersion: entrega.dev/v1
      kind: WebhookEndpoint
      inProgress: "!has(status.observedGeneration) || status.observedGeneration != metadata.generation"
      failed: has(status.disabledReason) && status.disabledReason != 'Manual'
      current: has(status.disabledReason) || status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
