{{- if (.Values.overridePolicy).enabled }}
{{- $kinds := .Files.Get "files/annotated.yaml" | fromYaml }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: poolwarden-override
  labels: {{- include "poolwarden.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- range $kinds.rules }}
      - {{ toJson . }}
      {{- end }}
  matchConditions:
    - name: changes-a-mode-or-a-pin
      expression: >-
        ['poolwarden.dev/protection', 'poolwarden.dev/pinned'].exists(key,
          object.metadata.?annotations[?key] != (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?key]))
  variables:
    # As for the operator, a mode that is not known counts as refuse.
    - name: rank
      expression: "{'none': 0, 'hold': 1, 'refuse': 2, 'strict': 3}"
    - name: inherited
      expression: >-
        namespaceObject == null ? '{{ .Values.defaultProtection }}' :
        namespaceObject.metadata.?annotations[?'poolwarden.dev/protection'].orValue('{{ .Values.defaultProtection }}')
    # Some kinds take the mode of the pools that they serve. A policy cannot see those, and takes them to be strict.
    - name: before
      expression: >-
        (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?'poolwarden.dev/protection']).orValue(
          request.resource.resource in {{ toJson $kinds.inheritFromPools }} ? 'strict' : variables.inherited)
    - name: after
      expression: >-
        object.metadata.?annotations[?'poolwarden.dev/protection'].orValue(variables.inherited)
    - name: lowersMode
      expression: >-
        object.metadata.?annotations[?'poolwarden.dev/protection'] !=
          (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?'poolwarden.dev/protection']) &&
        variables.rank[?string(variables.after).trim().lowerAscii()].orValue(2) < variables.rank[?string(variables.before).trim().lowerAscii()].orValue(2)
    - name: liftsPin
      expression: >-
        oldObject != null && oldObject.metadata.?annotations[?'poolwarden.dev/pinned'].hasValue() &&
        !object.metadata.?annotations[?'poolwarden.dev/pinned'].hasValue()
    # For a Namespace it is enough to have the verb in it. For anything else that has none, it takes the whole cluster.
    - name: scope
      expression: >-
        request.resource.resource == 'namespaces' ? object.metadata.name : object.metadata.?namespace.orValue('')
  validations:
    - expression: >-
        !(variables.lowersMode || variables.liftsPin) ||
        authorizer.group('poolwarden.dev').resource('poolusages').namespace(string(variables.scope)).check('override').allowed()
      reason: Forbidden
      message: >-
        to lower poolwarden.dev/protection or remove poolwarden.dev/pinned takes the verb override on poolusages.poolwarden.dev,
        which the ClusterRole poolwarden-override grants
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: poolwarden-override
  labels: {{- include "poolwarden.labels" . | nindent 4 }}
spec:
  policyName: poolwarden-override
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: poolwarden-override
  labels: {{- include "poolwarden.labels" . | nindent 4 }}
rules:
  - {apiGroups: [poolwarden.dev], resources: [poolusages], verbs: [override]}
{{- end }}
