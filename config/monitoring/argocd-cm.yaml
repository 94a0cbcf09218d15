# kubectl -n argocd patch configmap argocd-cm --patch-file config/monitoring/argocd-cm.yaml
data:
  resource.customizations.health.poolwarden.dev_PoolUsage: |
    local conditions = {}
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local blocked, ready = conditions.DeletionBlocked, conditions.Ready
    local starting = ready and (ready.reason == "PickerNotReady" or ready.reason == "NoReadyEndpoints")
    local counted = conditions.EndpointsReady and conditions.EndpointsReady.status == "False"

    if blocked and blocked.reason == "Held" then
      return {status = "Degraded", message = blocked.message}
    elseif not ready then
      return {status = "Progressing", message = "Waiting for poolwarden."}
    elseif ready.status == "True" then
      return {status = "Healthy", message = ready.message}
    elseif starting and counted and obj.status.endpoints.total == 0 then
      -- Argo CD calls a Deployment with no replicas Healthy too. Suspended would stall the next sync wave.
      return {status = "Healthy", message = "The pool has no running Pod, as when its model is scaled to zero."}
    elseif starting or ready.status == "Unknown" then
      -- Pods that are starting look like this, and Degraded would fail the sync.
      return {status = "Progressing", message = ready.message}
    end
    return {status = "Degraded", message = ready.message}
