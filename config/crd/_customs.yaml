---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: customs.
spec:
  group: ""
  names:
    kind: custom
    listKind: customList
    plural: customs
    singular: custom
  scope: Namespaced
  versions:
  - name: ""
    schema:
      openAPIV3Schema:
        description: custom is an object of a CRD whose Go types are not imported.
          Spec and Status declare only the fields that are read.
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
          spec:
            $ref: '#/definitions/Spec'
          status:
            $ref: '#/definitions/Status'
        required:
        - metadata
        - spec
        - status
        type: object
    served: true
    storage: true
