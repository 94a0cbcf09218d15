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
    # Imports run one way: cmd -> controllers, webhooks -> usage -> policy -> refs -> api.
    depguard:
      rules:
        pure:
          files: ["${base-path}/api/**", "${base-path}/internal/refs/**", "${base-path}/internal/policy/**", "!$test"]
          list-mode: strict
          allow: # no client
            - $gostd
            - k8s.io/api/
            - k8s.io/apimachinery/
            - k8s.io/utils/
            - knative.dev/pkg/apis
            - sigs.k8s.io/gateway-api/apis/
            - sigs.k8s.io/gateway-api-inference-extension/api/
            - github.com/poolwarden/poolwarden/api/
            - github.com/poolwarden/poolwarden/internal/refs
        api:
          files: ["${base-path}/api/**"]
          deny:
            - {pkg: github.com/poolwarden/poolwarden/internal, desc: api is the bottom layer}
        refs:
          files: ["${base-path}/internal/refs/**"]
          deny:
            - {pkg: github.com/poolwarden/poolwarden/internal/policy, desc: policy builds on refs}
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
