# Every replica exports the gauges, hence max. The counters first appear with the
# value 1, which increase() would miss, so a new series counts in full.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: poolwarden
  namespace: poolwarden-system
spec:
  groups:
    - name: poolwarden
      rules:
        - alert: PoolwardenHeldTooLong
          expr: |
            time() - max by (kind, namespace, name) (poolwarden_deletion_blocked_since_timestamp_seconds{reason="Held"}) > 15 * 60
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} was deleted over 15 minutes ago, and is still in use."
        - alert: PoolwardenInUseButNotReady
          expr: |
            max by (kind, namespace, name) (poolwarden_pool_ready) == 0
            and max by (kind, namespace, name) (poolwarden_in_use) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is in use, and cannot serve."
        - alert: PoolwardenInUseButNotServing
          expr: |
            max by (kind, namespace, name, reason) (poolwarden_pool_serving) == 0
            and on (kind, namespace, name) poolwarden_in_use == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is in use, and is not serving: {{ $labels.reason }}."
        - alert: PoolwardenRoutePoolMissing
          expr: |
            max by (kind, namespace, name) (poolwarden_route_missing_pools) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} sends requests to a pool that does not exist."
        - alert: PoolwardenProtectionImpaired
          expr: |
            max by (kind, namespace, name, reason) (poolwarden_pool_protected{reason!="ModeNone"}) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is not protected as its mode promises: {{ $labels.reason }}."
        - alert: PoolwardenReleaseFailing
          expr: |
            group by (kind, namespace, name) (poolwarden_deletion_blocked_since_timestamp_seconds{reason="ReleaseFailed"})
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} was deleted, and its finalizer cannot be removed."
        - alert: PoolwardenLeftUnprotected
          expr: |
            max by (kind, namespace, name) (poolwarden_protection_mode{mode="none"})
            and on (kind, namespace, name) poolwarden_in_use == 1
            and on () poolwarden_default_protection_mode{mode!="none"}
          for: 1d
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is in use, and has been in the mode none for a day."
        - alert: PoolwardenRefusalsRepeating
          expr: |
            sum by (kind, namespace, name) (
              poolwarden_refusals_total - last_over_time(poolwarden_refusals_total[1h] offset 1h) >= 0
              or poolwarden_refusals_total
            ) >= 5
          labels: {severity: warning}
          annotations:
            summary: "{{ $value }} deletes of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} were refused in the last hour."
        # Only the API server knows about a call that never arrived.
        - alert: PoolwardenWebhookUnreachable
          expr: |
            sum by (name) (
              apiserver_admission_webhook_rejection_count{name=~".+[.]poolwarden[.]dev", error_type="calling_webhook_error"}
                - last_over_time(apiserver_admission_webhook_rejection_count{name=~".+[.]poolwarden[.]dev"}[1h] offset 10m) >= 0
              or apiserver_admission_webhook_rejection_count{name=~".+[.]poolwarden[.]dev", error_type="calling_webhook_error"}
              or apiserver_admission_webhook_fail_open_count{name=~".+[.]poolwarden[.]dev"}
                - last_over_time(apiserver_admission_webhook_fail_open_count{name=~".+[.]poolwarden[.]dev"}[1h] offset 10m) >= 0
              or apiserver_admission_webhook_fail_open_count{name=~".+[.]poolwarden[.]dev"}
            ) > 0
          labels: {severity: warning}
          annotations:
            summary: "The API server failed to call {{ $labels.name }} in the last 10 minutes."
        - alert: PoolwardenDown
          expr: |
            absent(up{job="poolwarden"} == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "No replica of poolwarden answers. Protected pools and picker Services cannot be deleted."
