# The match conditions keep unrelated objects away from the operator altogether.
# Only the first webhook fails closed.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: poolwarden
webhooks:
  # With the operator down this delete could not finish, and admitting it would cut traffic.
  - name: delete.poolwarden.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: poolwarden-webhook, namespace: poolwarden-system, path: /validate-delete}
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
    rules:
      - {apiGroups: [inference.networking.k8s.io], apiVersions: [v1], operations: [DELETE], resources: [inferencepools]}
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [services]}
    matchConditions:
      - name: has-finalizer
        expression: >-
          'poolwarden.dev/in-use' in oldObject.metadata.?finalizers.orValue([])
  # A pool or a picker Service that has no finalizer yet, or whose mode is none.
  - name: early-delete.poolwarden.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: poolwarden-webhook, namespace: poolwarden-system, path: /validate-delete}
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
    rules:
      - {apiGroups: [inference.networking.k8s.io], apiVersions: [v1], operations: [DELETE], resources: [inferencepools]}
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [services]}
    matchConditions:
      - name: lacks-finalizer
        expression: >-
          !('poolwarden.dev/in-use' in oldObject.metadata.?finalizers.orValue([]))
      - name: pool-or-picker
        expression: >-
          request.resource.resource == 'inferencepools' ||
          oldObject.metadata.?labels[?'poolwarden.dev/role'].orValue('') == 'picker'
  # Deleting the CRD deletes every pool without calling the webhooks above.
  - name: crd-delete.poolwarden.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: poolwarden-webhook, namespace: poolwarden-system, path: /validate-crd-delete}
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
    rules:
      - {apiGroups: [apiextensions.k8s.io], apiVersions: [v1], operations: [DELETE], resources: [customresourcedefinitions]}
    matchConditions:
      - name: pool-crd
        expression: >-
          oldObject.metadata.name == 'inferencepools.inference.networking.k8s.io'
  - name: pool-references.poolwarden.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: poolwarden-webhook, namespace: poolwarden-system, path: /validate-references}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 10
    rules:
      - {apiGroups: [inference.networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [inferencepools]}
    matchConditions:
      - name: new-picker
        expression: >-
          has(object.spec.endpointPickerRef) &&
          (oldObject == null || oldObject.spec.?endpointPickerRef != object.spec.?endpointPickerRef)
  - name: route-references.poolwarden.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: poolwarden-webhook, namespace: poolwarden-system, path: /validate-references}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 10
    rules:
      - {apiGroups: [gateway.networking.k8s.io], apiVersions: [v1, v1beta1, v1alpha2], operations: [CREATE, UPDATE], resources: [httproutes, grpcroutes]}
    matchConditions:
      - name: rules-changed
        expression: >-
          oldObject == null || oldObject.spec.?rules != object.spec.?rules
      # Near misses too, as a backend or in a filter of a rule or of a backend.
      - name: names-a-pool
        expression: |-
          object.spec.?rules.orValue([]).exists(rule,
            rule.?backendRefs.orValue([]).exists(ref,
              ref.?kind.orValue('').lowerAscii().startsWith('inferencepool') || ref.?group.orValue('').startsWith('inference.networking.')) ||
            ([rule] + rule.?backendRefs.orValue([])).exists(holder, holder.?filters.orValue([]).exists(filter,
              [?filter.?requestMirror.?backendRef, ?filter.?externalAuth.?backendRef].exists(ref,
                ref.?kind.orValue('').lowerAscii().startsWith('inferencepool') || ref.?group.orValue('').startsWith('inference.networking.')))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: poolwarden
webhooks:
  # Fails open, so that with the operator down the finalizer can be removed by hand.
  - name: finalizer.poolwarden.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: poolwarden-webhook, namespace: poolwarden-system, path: /keep-finalizer}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 10
    rules:
      - {apiGroups: [inference.networking.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [inferencepools]}
      # Unlike a pool's, a Service's metadata can be written through its status.
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [services, services/status]}
    matchConditions:
      - name: drops-finalizer
        expression: >-
          'poolwarden.dev/in-use' in oldObject.metadata.?finalizers.orValue([]) &&
          !('poolwarden.dev/in-use' in object.metadata.?finalizers.orValue([]))
      # This guards against accidents, not people: whoever may update the object may also set none.
      - name: not-our-own-release
        expression: >-
          request.?options.?fieldManager.orValue('') != 'poolwarden'
