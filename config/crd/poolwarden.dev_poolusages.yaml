---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: poolusages.poolwarden.dev
spec:
  group: poolwarden.dev
  names:
    kind: PoolUsage
    listKind: PoolUsageList
    plural: poolusages
    shortNames:
    - pu
    singular: poolusage
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="InUse")].status
      name: In-Use
      type: string
    - jsonPath: .status.referenceCount
      name: Routes
      type: integer
    - jsonPath: .status.conditions[?(@.type=="DeletionBlocked")].status
      name: Blocked
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.endpoints.ready
      name: Endpoints
      priority: 1
      type: integer
    - jsonPath: .status.picker.name
      name: Picker
      priority: 1
      type: string
    - jsonPath: .status.shadowService
      name: Shadow
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Serving")].status
      name: Serving
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          PoolUsage reports who uses the InferencePool of the same name, whether its
          deletion is blocked, and whether it can serve. poolwarden creates, updates and
          deletes it; there is nothing in it to edit.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          status:
            description: status is what poolwarden last observed about the pool.
            properties:
              conditions:
                description: |-
                  conditions are InUse (a route, a pin or an export needs the pool),
                  DeletionBlocked (a delete is held, cannot finish, or was refused in the last 15 minutes),
                  ResolvedRefs (the picker reference resolves), PickerReady, EndpointsReady,
                  ShadowServiceReady, Ready (ResolvedRefs, PickerReady and EndpointsReady),
                  Serving (no problem is known that would make its requests fail),
                  and Protected (a delete gets the answer that the mode promises).
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              endpoints:
                description: endpoints counts the Pods that the pool selects.
                properties:
                  ready:
                    description: ready is the number of Pods that can take a request.
                    format: int32
                    type: integer
                  total:
                    description: total is the number of Pods that have an address,
                      ready or not.
                    format: int32
                    type: integer
                required:
                - ready
                - total
                type: object
              gateways:
                description: gateways lists the first 32 Gateways that those routes
                  name as parents, sorted.
                items:
                  description: GatewayReference identifies a Gateway.
                  properties:
                    name:
                      description: name is the Gateway's name.
                      type: string
                    namespace:
                      description: namespace is the Gateway's namespace.
                      type: string
                  required:
                  - name
                  - namespace
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              mode:
                description: |-
                  mode is what a delete does while the pool is in use: "strict" and "refuse" reject it,
                  "hold" keeps the pool Terminating, "none" lets it go. It comes from the
                  poolwarden.dev/protection annotation of the pool, else of its namespace,
                  else from the operator's default.
                enum:
                - strict
                - refuse
                - hold
                - none
                type: string
              modeWarning:
                description: modeWarning is set when that annotation has an unknown
                  value, which counts as "refuse".
                type: string
              observedPoolGeneration:
                description: observedPoolGeneration is the generation of the pool
                  that this status describes.
                format: int64
                type: integer
              picker:
                description: picker is the pool's endpoint picker. It is absent if
                  the pool names none.
                properties:
                  kind:
                    description: kind is the kind that the pool's endpointPickerRef
                      names, usually Service.
                    type: string
                  name:
                    description: name is the picker's name, in the pool's namespace.
                    type: string
                  port:
                    description: port is the port that the pool names.
                    format: int32
                    type: integer
                  state:
                    description: |-
                      state is Ready, NotReady (no ready endpoint), Terminating, NotFound, or
                      Invalid (ExternalName, without that port, or not a Service).
                    type: string
                required:
                - kind
                - name
                - state
                type: object
              poolUID:
                description: poolUID is the UID of the pool that this status describes.
                type: string
              problems:
                description: problems lists the first 8 reasons why a request would
                  fail, the root cause first.
                items:
                  description: Problem is one reason why a request would fail.
                  properties:
                    fix:
                      description: fix says what to do about it.
                      type: string
                    message:
                      description: message gives the values that disagree.
                      type: string
                    object:
                      description: object is the one at fault, or the one that is
                        missing.
                      properties:
                        kind:
                          description: kind is the object's kind.
                          type: string
                        name:
                          description: name is the object's name.
                          type: string
                        namespace:
                          description: namespace is the object's namespace.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    reason:
                      description: reason is a stable name for the kind of problem.
                      type: string
                    suspicion:
                      description: suspicion is set if requests may well succeed all
                        the same. It turns no condition False.
                      type: boolean
                  required:
                  - fix
                  - message
                  - object
                  - reason
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              referenceCount:
                description: referenceCount is the exact number of routes that use
                  the pool.
                format: int32
                type: integer
              referencedBy:
                description: referencedBy lists the first 32 routes that use the pool,
                  sorted by kind, namespace and name.
                items:
                  description: RouteReference identifies a route.
                  properties:
                    kind:
                      description: kind is HTTPRoute, GRPCRoute, or another kind that
                        names pools.
                      type: string
                    name:
                      description: name is the route's name.
                      type: string
                    namespace:
                      description: namespace is the route's namespace.
                      type: string
                  required:
                  - kind
                  - name
                  - namespace
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              referrers:
                description: |-
                  referrers are the further kinds of route that the operator is configured to follow.
                  They are the same in every PoolUsage, where kubectl poolwarden finds them.
                items:
                  description: Referrer describes a namespaced custom resource whose
                    objects name pools, as routes do.
                  properties:
                    backendRefs:
                      description: |-
                        backendRefs are the paths of the references, such as spec.rules[].backendRefs[].
                        Each reference has the fields of a Gateway API backendRef.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    defaultKind:
                      description: defaultKind is what a reference with no kind names,
                        if that is not a Service.
                      type: string
                    group:
                      description: group is the API group.
                      type: string
                    kind:
                      description: kind is the kind of the objects.
                      type: string
                    plural:
                      description: plural is the name of the resource.
                      type: string
                    versions:
                      description: versions are those in which the paths hold. The
                        first that the cluster serves is read.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - backendRefs
                  - group
                  - kind
                  - plural
                  - versions
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              shadowService:
                description: shadowService is the name of the headless Service that
                  selects the pool's Pods, while there is one.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
