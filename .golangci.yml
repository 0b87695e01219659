version: "2"

run:
  timeout: 15m
  build-tags: [pods]
  allow-serial-runners: true

linters:
  default: none
  # govet is left out because "make lint" runs go vet itself.
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errcheck
    - errname
    - errorlint
    - ginkgolinter
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - ineffassign
    - intrange
    - loggercheck
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - staticcheck
    - unconvert
    - unparam
    - unused
    - usestdlibvars
  settings:
    # Imports point down: each layer of the dispatcher is denied those above it.
    depguard:
      rules:
        layer-1:
          files: ["!$test", "**/dispatcher/internal/webhook/**", "**/dispatcher/internal/fair/**"]
          deny:
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/rawjson, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/redact, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/store, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/signing, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/egress, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/broker, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/sender, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/leasing, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/maintenance, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/registry, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/scheduler, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/auth, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/telemetry, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/service, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/rest, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/historyapi, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/portal, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/ingest, desc: it is a higher layer}
        layer-2:
          files: ["!$test", "**/dispatcher/internal/rawjson/**", "**/dispatcher/internal/redact/**", "**/dispatcher/internal/store/**", "**/dispatcher/internal/signing/**", "**/dispatcher/internal/egress/**"]
          deny:
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/broker, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/sender, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/leasing, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/maintenance, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/registry, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/scheduler, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/auth, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/telemetry, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/service, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/rest, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/historyapi, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/portal, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/ingest, desc: it is a higher layer}
        layer-3:
          files: ["!$test", "**/dispatcher/internal/broker/**", "**/dispatcher/internal/sender/**", "**/dispatcher/internal/leasing/**", "**/dispatcher/internal/maintenance/**", "**/dispatcher/internal/registry/**", "**/dispatcher/internal/identity/**"]
          deny:
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/scheduler, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/auth, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/telemetry, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/service, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/rest, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/historyapi, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/portal, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/ingest, desc: it is a higher layer}
        layer-4:
          files: ["!$test", "**/dispatcher/internal/scheduler/**", "**/dispatcher/internal/auth/**", "**/dispatcher/internal/telemetry/**"]
          deny:
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/service, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/rest, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/historyapi, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/portal, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/ingest, desc: it is a higher layer}
        layer-5:
          files: ["!$test", "**/dispatcher/internal/service/**"]
          deny:
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/rest, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/historyapi, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/portal, desc: it is a higher layer}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/ingest, desc: it is a higher layer}
        handlers:
          files: ["!$test", "**/dispatcher/internal/rest/**", "**/dispatcher/internal/historyapi/**"]
          deny:
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/store, desc: handlers go through service}
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/registry, desc: handlers go through service}
        below-the-store:
          files: ["!$test", "**/store/internal/**", "**/store/sqlite/**", "**/store/postgres/**"]
          deny:
            - {pkg: github.com/entrega-dev/entrega/dispatcher/internal/store$, desc: it is a higher layer}
        shared:
          files: ["!$test", "**/api/**", "**/internal/endpoint/**", "**/internal/expr/**", "**/internal/transform/**", "**/internal/endpoint/brokerurl/**"]
          deny:
            - {pkg: github.com/entrega-dev/entrega/controllers, desc: both programs share this package}
            - {pkg: github.com/entrega-dev/entrega/dispatcher, desc: both programs share this package}
    ginkgolinter:
      forbid-focus-container: true
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
          arguments:
            - allowedPackages: &dot-imports
                - github.com/onsi/ginkgo/v2
                - github.com/onsi/gomega
                - github.com/onsi/gomega/gstruct
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
        - name: file-length-limit
          arguments: [{max: 500}]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: var-declaration
        - name: var-naming
    staticcheck:
      dot-import-whitelist: *dot-imports
  exclusions:
    # Errors from Close, Flush, Remove and printing.
    presets: [std-error-handling]
    rules:
      # A test names its endpoint at each call, even when every test picks the same name.
      - {path: _test\.go, linters: [unparam], text: always receives}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/entrega-dev/entrega]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
