# A merge patch for the ConfigMap argocd-cm.
data:
  resource.customizations.health.entrega.dev_WebhookEndpoint: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the operator."}
    end
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready, degraded = conditions.Ready or {}, conditions.Degraded or {}
    if status.disabledReason == "Manual" or ready.reason == "Paused" then
      return {status = "Suspended", message = ready.message}
    end
    if ready.status ~= "True" or ready.reason == "Slowed" or ready.reason == "ExpressionError" then
      return {status = "Degraded", message = ready.message}
    end
    if degraded.status == "True" then
      return {status = "Degraded", message = degraded.message}
    end
    return {status = "Healthy", message = ready.message}
  resource.customizations.health.entrega.dev_EventType: |
    local status = obj.status or {}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" and status.observedGeneration == obj.metadata.generation then
        return {status = condition.status == "True" and "Healthy" or "Degraded", message = condition.message}
      end
    end
    return {status = "Progressing", message = "Waiting for the operator."}
  resource.customizations.health.entrega.dev_WebhookSettings: |
    local status = obj.status or {}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" and status.observedGeneration == obj.metadata.generation then
        local health = {True = "Healthy", False = "Degraded", Unknown = "Progressing"}
        return {status = health[condition.status], message = condition.message}
      end
    end
    return {status = "Progressing", message = "Waiting for the operator."}
  resource.customizations.health.entrega.dev_EventSource: |
    local status = obj.status or {}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" and status.observedGeneration == obj.metadata.generation then
        local healthy = condition.reason == "Paused" and "Suspended" or "Healthy"
        return {status = condition.status == "True" and healthy or "Degraded", message = condition.message}
      end
    end
    return {status = "Progressing", message = "Waiting for the dispatcher."}
