version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - gosec
    - intrange
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments: [{allowedPackages: [github.com/onsi/gomega]}]
    staticcheck:
      dot-import-whitelist: [github.com/onsi/gomega]
    # Imports run one way: cmd -> controllers, webhooks, plugin -> evidence -> policy -> graph -> kinds -> api, and evidence -> kube.
    depguard:
      rules:
        pure:
          files: ["${base-path}/api/**", "${base-path}/internal/{text,kinds,graph,policy}/**", "!$test"]
          list-mode: strict
          allow: # no client
            - $gostd
            - gomodules.xyz/jsonpatch/v2
            - k8s.io/api/
            - k8s.io/apimachinery/
            - k8s.io/utils/
            - knative.dev/pkg/apis
            - sigs.k8s.io/gateway-api/apis/
            - sigs.k8s.io/gateway-api-inference-extension/api/
            - github.com/poolwarden/poolwarden/api/
            - github.com/poolwarden/poolwarden/internal/text
            - github.com/poolwarden/poolwarden/internal/kinds
            - github.com/poolwarden/poolwarden/internal/graph
        api:
          files: ["${base-path}/api/**"]
          deny:
            - {pkg: github.com/poolwarden/poolwarden/internal, desc: api is the bottom layer}
        kube:
          files: ["${base-path}/internal/kube/**"]
          deny:
            - {pkg: github.com/poolwarden/poolwarden/internal/graph, desc: kube decides nothing}
        top-layer:
          files: ["!${base-path}/cmd/**", "!${base-path}/internal/operator/**", "!${base-path}/test/**"]
          deny:
            - {pkg: github.com/poolwarden/poolwarden/controllers, desc: only the wiring imports controllers}
            - {pkg: github.com/poolwarden/poolwarden/webhooks, desc: only the wiring imports webhooks}
        product:
          files: ["!$test", "!${base-path}/test/**", "!${base-path}/hack/**"]
          deny:
            - {pkg: github.com/poolwarden/poolwarden/test, desc: the product does not import test code}
  exclusions:
    presets: [std-error-handling, common-false-positives]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/poolwarden/poolwarden]
