# kubectl -n argocd patch configmap argocd-cm --patch-file config/monitoring/argocd-cm.yaml
data:
  resource.customizations.health.poolwarden.dev_PoolUsage: |
    local conditions = {}
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local blocked, serving = conditions.DeletionBlocked, conditions.Serving

    if blocked and (blocked.reason == "Held" or blocked.reason == "ReleaseFailed") then
      return {status = "Degraded", message = blocked.message}
    elseif not serving then
      return {status = "Progressing", message = "Waiting for poolwarden."}
    elseif serving.status == "True" then
      return {status = "Healthy", message = serving.message}
    elseif serving.status == "Unknown" or serving.reason == "NoReadyReplicas" then
      -- Pods that are starting look like this, and Degraded would fail the sync.
      return {status = "Progressing", message = serving.message}
    elseif serving.reason ~= "ScaledToZero" then
      return {status = "Degraded", message = serving.message}
    end
    -- A picker that is scaled to zero comes first, and must not hide a mistake in the pool's selector.
    for _, problem in ipairs(obj.status.problems or {}) do
      if problem.reason == "SelectorMatchesNothing" then
        return {status = "Degraded", message = problem.message}
      end
    end
    -- Argo CD calls a Deployment with no replicas Healthy too. Suspended would stall the next sync wave.
    return {status = "Healthy", message = serving.message}
