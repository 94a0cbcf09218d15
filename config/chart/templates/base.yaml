{{- /* The CRD is a template so that Helm upgrades it. All that it stores can be rebuilt. */}}
{{- range list "poolwarden.dev_poolusages.yaml" "role.yaml" "service_account.yaml" "readers.yaml" "secret.yaml" "metrics_service.yaml" "disruption_budget.yaml" }}
{{- include "poolwarden.shared" (dict "root" $ "file" .) }}
{{- end }}
