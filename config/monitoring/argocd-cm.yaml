# kubectl -n argocd patch configmap argocd-cm --patch-file config/monitoring/argocd-cm.yaml
data:
  resource.customizations.health.poolwarden.dev_PoolUsage: |
    local conditions = {}
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local blocked, ready = conditions.DeletionBlocked, conditions.Ready

    if blocked and blocked.reason == "Held" then
      return {status = "Degraded", message = blocked.message}
    elseif not ready then
      return {status = "Progressing", message = "Waiting for poolwarden."}
    elseif ready.status == "True" then
      return {status = "Healthy", message = ready.message}
    elseif ready.status == "Unknown" or ready.reason == "PickerNotReady" or ready.reason == "NoReadyEndpoints" then
      -- Pods that are starting look like this, and Degraded would fail the sync.
      return {status = "Progressing", message = ready.message}
    end
    return {status = "Degraded", message = ready.message}
