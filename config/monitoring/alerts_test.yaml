# For promtool test rules. TestAlertRules runs it, with the spec of alerts.yaml as rules.json.
rule_files: [rules.json]
tests:
  - name: a held delete alerts once for all replicas, and a refused one does not
    input_series:
      - {series: 'poolwarden_deletion_blocked_since_timestamp_seconds{pod="a", reason="Held", kind="Service", namespace="ns", name="epp"}', values: 60x30 stale}
      - {series: 'poolwarden_deletion_blocked_since_timestamp_seconds{pod="b", reason="Held", kind="Service", namespace="ns", name="epp"}', values: 60x30 stale}
      - {series: 'poolwarden_deletion_blocked_since_timestamp_seconds{pod="a", reason="Refused", kind="Service", namespace="ns", name="other"}', values: 0x30}
    alert_rule_test:
      - {alertname: PoolwardenHeldTooLong, eval_time: 15m}
      - alertname: PoolwardenHeldTooLong
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Service, namespace: ns, name: epp}
            exp_annotations: {summary: "Service ns/epp was deleted over 15 minutes ago, and is still in use."}
      - {alertname: PoolwardenHeldTooLong, eval_time: 32m}

  - name: only a pool that is in use and stays unready alerts
    input_series:
      - {series: 'poolwarden_pool_ready{pod="a", kind="InferencePool", namespace="ns", name="broken"}', values: 0x30}
      - {series: 'poolwarden_in_use{pod="a", kind="InferencePool", namespace="ns", name="broken"}', values: 1x30}
      - {series: 'poolwarden_pool_ready{pod="b", kind="InferencePool", namespace="ns", name="broken"}', values: 0x30}
      - {series: 'poolwarden_in_use{pod="b", kind="InferencePool", namespace="ns", name="broken"}', values: 1x30}
      - {series: 'poolwarden_pool_ready{pod="a", kind="InferencePool", namespace="ns", name="idle"}', values: 0x30}
      - {series: 'poolwarden_in_use{pod="a", kind="InferencePool", namespace="ns", name="idle"}', values: 0x30}
      - {series: 'poolwarden_pool_ready{pod="a", kind="InferencePool", namespace="ns", name="loading"}', values: 0x10 1x20}
      - {series: 'poolwarden_in_use{pod="a", kind="InferencePool", namespace="ns", name="loading"}', values: 1x30}
    alert_rule_test:
      - {alertname: PoolwardenInUseButNotReady, eval_time: 10m}
      - alertname: PoolwardenInUseButNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, kind: InferencePool, namespace: ns, name: broken}
            exp_annotations: {summary: "InferencePool ns/broken is in use, and cannot serve."}

  - name: a pool in use that stays out of service alerts once, with the cause
    input_series:
      - {series: 'poolwarden_pool_serving{pod="a", reason="SelectorMatchesNothing", kind="InferencePool", namespace="ns", name="typo"}', values: 0x10 stale}
      - {series: 'poolwarden_pool_serving{pod="b", reason="SelectorMatchesNothing", kind="InferencePool", namespace="ns", name="typo"}', values: 0x10 stale}
      - {series: 'poolwarden_pool_serving{pod="a", reason="NoProblemFound", kind="InferencePool", namespace="ns", name="typo"}', values: _x11 1x10}
      - {series: 'poolwarden_in_use{pod="a", kind="InferencePool", namespace="ns", name="typo"}', values: 1x20}
      - {series: 'poolwarden_in_use{pod="b", kind="InferencePool", namespace="ns", name="typo"}', values: 1x20}
      - {series: 'poolwarden_pool_serving{pod="a", reason="ScaledToZero", kind="InferencePool", namespace="ns", name="idle"}', values: 0x20}
      - {series: 'poolwarden_in_use{pod="a", kind="InferencePool", namespace="ns", name="idle"}', values: 0x20}
      - {series: 'poolwarden_pool_serving{pod="a", reason="NoReadyReplicas", kind="InferencePool", namespace="ns", name="rolling"}', values: 0x2 stale}
      - {series: 'poolwarden_in_use{pod="a", kind="InferencePool", namespace="ns", name="rolling"}', values: 1x20}
    alert_rule_test:
      - {alertname: PoolwardenInUseButNotServing, eval_time: 4m}
      - alertname: PoolwardenInUseButNotServing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, kind: InferencePool, namespace: ns, name: typo, reason: SelectorMatchesNothing}
            exp_annotations: {summary: "InferencePool ns/typo is in use, and is not serving: SelectorMatchesNothing."}
      - {alertname: PoolwardenInUseButNotServing, eval_time: 18m}

  - name: a route alerts if its pool stays missing, and not if it only came first
    input_series:
      - {series: 'poolwarden_route_missing_pools{pod="a", kind="HTTPRoute", namespace="ns", name="chat"}', values: 1x10 stale}
      - {series: 'poolwarden_route_missing_pools{pod="b", kind="HTTPRoute", namespace="ns", name="chat"}', values: 1x10 stale}
      - {series: 'poolwarden_route_missing_pools{pod="a", kind="HTTPRoute", namespace="ns", name="early"}', values: 1x2 stale}
    alert_rule_test:
      - {alertname: PoolwardenRoutePoolMissing, eval_time: 2m}
      - alertname: PoolwardenRoutePoolMissing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, kind: HTTPRoute, namespace: ns, name: chat}
            exp_annotations: {summary: HTTPRoute ns/chat sends requests to a pool that does not exist.}
      - {alertname: PoolwardenRoutePoolMissing, eval_time: 12m}

  - name: a fault in the protection alerts, and the choice of none does not
    input_series:
      - {series: 'poolwarden_pool_protected{pod="a", reason="WebhookMissing", kind="InferencePool", namespace="ns", name="llama"}', values: 0x10}
      - {series: 'poolwarden_pool_protected{pod="b", reason="WebhookMissing", kind="InferencePool", namespace="ns", name="llama"}', values: 0x10}
      - {series: 'poolwarden_pool_protected{pod="a", reason="ModeNone", kind="InferencePool", namespace="ns", name="trial"}', values: 0x10}
      - {series: 'poolwarden_pool_protected{pod="a", reason="Protected", kind="InferencePool", namespace="ns", name="fine"}', values: 1x10}
    alert_rule_test:
      - {alertname: PoolwardenProtectionImpaired, eval_time: 4m}
      - alertname: PoolwardenProtectionImpaired
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, kind: InferencePool, namespace: ns, name: llama, reason: WebhookMissing}
            exp_annotations: {summary: "InferencePool ns/llama is not protected as its mode promises: WebhookMissing."}

  - name: a release that keeps failing alerts, and a hold does not
    input_series:
      - {series: 'poolwarden_deletion_blocked_since_timestamp_seconds{pod="a", reason="ReleaseFailed", kind="InferencePool", namespace="ns", name="stuck"}', values: 60x10}
      - {series: 'poolwarden_deletion_blocked_since_timestamp_seconds{pod="a", reason="Held", kind="InferencePool", namespace="ns", name="held"}', values: 60x10}
    alert_rule_test:
      - {alertname: PoolwardenReleaseFailing, eval_time: 4m}
      - alertname: PoolwardenReleaseFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, kind: InferencePool, namespace: ns, name: stuck}
            exp_annotations: {summary: "InferencePool ns/stuck was deleted, and its finalizer cannot be removed."}

  - name: none alerts after a day, on what is in use
    input_series:
      - {series: 'poolwarden_default_protection_mode{pod="a", mode="refuse"}', values: 1x1500}
      - {series: 'poolwarden_protection_mode{pod="a", mode="none", kind="InferencePool", namespace="ns", name="forgotten"}', values: 1x1500}
      - {series: 'poolwarden_in_use{pod="a", kind="InferencePool", namespace="ns", name="forgotten"}', values: 1x1500}
      - {series: 'poolwarden_protection_mode{pod="a", mode="none", kind="InferencePool", namespace="ns", name="idle"}', values: 1x1500}
      - {series: 'poolwarden_in_use{pod="a", kind="InferencePool", namespace="ns", name="idle"}', values: 0x1500}
      - {series: 'poolwarden_protection_mode{pod="a", mode="hold", kind="InferencePool", namespace="ns", name="held"}', values: 1x1500}
      - {series: 'poolwarden_in_use{pod="a", kind="InferencePool", namespace="ns", name="held"}', values: 1x1500}
    alert_rule_test:
      - {alertname: PoolwardenLeftUnprotected, eval_time: 23h}
      - alertname: PoolwardenLeftUnprotected
        eval_time: 24h5m
        exp_alerts:
          - exp_labels: {severity: warning, kind: InferencePool, namespace: ns, name: forgotten}
            exp_annotations: {summary: "InferencePool ns/forgotten is in use, and has been in the mode none for a day."}

  - name: none does not alert in a trial
    input_series:
      - {series: 'poolwarden_default_protection_mode{pod="a", mode="none"}', values: 1x1500}
      - {series: 'poolwarden_protection_mode{pod="a", mode="none", kind="InferencePool", namespace="ns", name="llama"}', values: 1x1500}
      - {series: 'poolwarden_in_use{pod="a", kind="InferencePool", namespace="ns", name="llama"}', values: 1x1500}
    alert_rule_test:
      - {alertname: PoolwardenLeftUnprotected, eval_time: 24h5m}

  - name: refusals add up over replicas from the first one on, and old ones do not count
    input_series:
      - {series: 'poolwarden_refusals_total{pod="a", kind="InferencePool", namespace="ns", name="llama"}', values: _x70 1 2 3x100}
      - {series: 'poolwarden_refusals_total{pod="b", kind="InferencePool", namespace="ns", name="llama"}', values: _x70 1x4 2x100}
      - {series: 'poolwarden_refusals_total{pod="a", kind="InferencePool", namespace="ns", name="old"}', values: 9x10 _x10 9x150}
      - {series: 'poolwarden_refusals_total{pod="a", kind="InferencePool", namespace="ns", name="restarted"}', values: 9x70 1x100}
    alert_rule_test:
      - {alertname: PoolwardenRefusalsRepeating, eval_time: 73m}
      - alertname: PoolwardenRefusalsRepeating
        eval_time: 78m
        exp_alerts:
          - exp_labels: {severity: warning, kind: InferencePool, namespace: ns, name: llama}
            exp_annotations: {summary: "5 deletes of InferencePool ns/llama were refused in the last hour."}
      - {alertname: PoolwardenRefusalsRepeating, eval_time: 140m}

  - name: the first failed call alerts, closed or open, and a refusal or another's webhook does not
    input_series:
      - {series: 'apiserver_admission_webhook_rejection_count{name="delete.poolwarden.dev", error_type="calling_webhook_error"}', values: _x20 1x30}
      - {series: 'apiserver_admission_webhook_fail_open_count{name="finalizer.poolwarden.dev"}', values: 3x20 4x30}
      - {series: 'apiserver_admission_webhook_rejection_count{name="delete.poolwarden.dev", error_type="no_error"}', values: 1+1x50}
      - {series: 'apiserver_admission_webhook_fail_open_count{name="example.com"}', values: 1+1x50}
    alert_rule_test:
      - {alertname: PoolwardenWebhookUnreachable, eval_time: 15m}
      - alertname: PoolwardenWebhookUnreachable
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, name: delete.poolwarden.dev}
            exp_annotations: {summary: The API server failed to call delete.poolwarden.dev in the last 10 minutes.}
          - exp_labels: {severity: warning, name: finalizer.poolwarden.dev}
            exp_annotations: {summary: The API server failed to call finalizer.poolwarden.dev in the last 10 minutes.}
      - {alertname: PoolwardenWebhookUnreachable, eval_time: 35m}

  - name: one replica is enough
    input_series:
      - {series: 'up{job="poolwarden", pod="a"}', values: 0x30}
      - {series: 'up{job="poolwarden", pod="b"}', values: 1x10 stale}
    alert_rule_test:
      - {alertname: PoolwardenDown, eval_time: 10m}
      - alertname: PoolwardenDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No replica of poolwarden answers. Protected pools and picker Services cannot be deleted.}
