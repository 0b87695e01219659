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
    # Each rule lists what some of the dispatcher's packages may import of the others. An entry covers the packages below it.
    depguard:
      rules:
        bottom:
          files: ["!$test", "**/dispatcher/internal/webhook/**", "**/dispatcher/internal/fair/**", "**/dispatcher/internal/portal/**", "**/dispatcher/internal/sources/**"]
          list-mode: lax
          deny: &the-others [{pkg: github.com/entrega-dev/entrega/dispatcher, desc: it is not in this package's list}]
        leaves:
          files: ["!$test", "**/dispatcher/internal/rawjson/**", "**/dispatcher/internal/redact/**", "**/dispatcher/internal/signing/**", "**/dispatcher/internal/egress/**", "**/dispatcher/internal/apikeys/**", "**/dispatcher/internal/directory/**", "**/dispatcher/internal/openid/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/fair
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        store-internals:
          files: ["!$test", "**/dispatcher/internal/store/internal/**", "**/dispatcher/internal/store/sqlite/**", "**/dispatcher/internal/store/postgres/**", "**/dispatcher/internal/store/migrate/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/store/internal
            - github.com/entrega-dev/entrega/dispatcher/internal/store/sqlite
            - github.com/entrega-dev/entrega/dispatcher/internal/store/postgres
            - github.com/entrega-dev/entrega/dispatcher/internal/fair
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        store-parts:
          files: ["!$test", "**/dispatcher/internal/store/audit/**", "**/dispatcher/internal/store/encryption/**", "**/dispatcher/internal/store/erasure/**", "**/dispatcher/internal/store/history/**", "**/dispatcher/internal/store/ledger/**", "**/dispatcher/internal/store/mailqueue/**", "**/dispatcher/internal/store/queue/**", "**/dispatcher/internal/store/retention/**", "**/dispatcher/internal/store/tenancy/**", "**/dispatcher/internal/store/usage/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/store/
            - github.com/entrega-dev/entrega/dispatcher/internal/rawjson
            - github.com/entrega-dev/entrega/dispatcher/internal/fair
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        store:
          files: ["!$test", "**/dispatcher/internal/store/*.go", "**/dispatcher/internal/store/storetest/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/store
        on-the-store:
          files: ["!$test", "**/dispatcher/internal/internalfields/**", "**/dispatcher/internal/suspension/**", "**/dispatcher/internal/leasing/**", "**/dispatcher/internal/maintenance/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/store
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        mailer:
          files: ["!$test", "**/dispatcher/internal/mailer/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/directory
            - github.com/entrega-dev/entrega/dispatcher/internal/store/mailqueue
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        broker:
          files: ["!$test", "**/dispatcher/internal/broker/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/broker
            - github.com/entrega-dev/entrega/dispatcher/internal/egress
        sender:
          files: ["!$test", "**/dispatcher/internal/sender/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/broker
            - github.com/entrega-dev/entrega/dispatcher/internal/egress
            - github.com/entrega-dev/entrega/dispatcher/internal/redact
            - github.com/entrega-dev/entrega/dispatcher/internal/signing
            - github.com/entrega-dev/entrega/dispatcher/internal/fair
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        scheduler:
          files: ["!$test", "**/dispatcher/internal/scheduler/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/leasing
            - github.com/entrega-dev/entrega/dispatcher/internal/store/queue
            - github.com/entrega-dev/entrega/dispatcher/internal/fair
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        auth:
          files: ["!$test", "**/dispatcher/internal/auth/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/apikeys
            - github.com/entrega-dev/entrega/dispatcher/internal/fair
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        telemetry:
          files: ["!$test", "**/dispatcher/internal/telemetry/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/directory
            - github.com/entrega-dev/entrega/dispatcher/internal/sources
            - github.com/entrega-dev/entrega/dispatcher/internal/store
            - github.com/entrega-dev/entrega/dispatcher/internal/fair
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        kube:
          files: ["!$test", "**/dispatcher/internal/kube/*.go", "**/dispatcher/internal/kube/audit/**", "**/dispatcher/internal/kube/identity/**", "**/dispatcher/internal/kube/internal/**", "**/dispatcher/internal/kube/status/**", "**/dispatcher/internal/kube/watch/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/kube
            - github.com/entrega-dev/entrega/dispatcher/internal/apikeys
            - github.com/entrega-dev/entrega/dispatcher/internal/directory
            - github.com/entrega-dev/entrega/dispatcher/internal/internalfields
            - github.com/entrega-dev/entrega/dispatcher/internal/sources
            - github.com/entrega-dev/entrega/dispatcher/internal/suspension
            - github.com/entrega-dev/entrega/dispatcher/internal/store
            - github.com/entrega-dev/entrega/dispatcher/internal/fair
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        endpointrepo:
          files: ["!$test", "**/dispatcher/internal/kube/endpointrepo/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/kube/audit
            - github.com/entrega-dev/entrega/dispatcher/internal/kube/watch
            - github.com/entrega-dev/entrega/dispatcher/internal/service/check
            - github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints
            - github.com/entrega-dev/entrega/dispatcher/internal/directory
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        admission:
          files: ["!$test", "**/dispatcher/internal/service/admission/**", "**/dispatcher/internal/service/check/**", "**/dispatcher/internal/service/internal/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/service/check
            - github.com/entrega-dev/entrega/dispatcher/internal/auth
            - github.com/entrega-dev/entrega/dispatcher/internal/directory
            - github.com/entrega-dev/entrega/dispatcher/internal/egress
            - github.com/entrega-dev/entrega/dispatcher/internal/store
            - github.com/entrega-dev/entrega/dispatcher/internal/fair
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        endpoints:
          files: ["!$test", "**/dispatcher/internal/service/endpoints/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/service/admission
            - github.com/entrega-dev/entrega/dispatcher/internal/service/check
            - github.com/entrega-dev/entrega/dispatcher/internal/service/internal
            - github.com/entrega-dev/entrega/dispatcher/internal/auth
            - github.com/entrega-dev/entrega/dispatcher/internal/directory
            - github.com/entrega-dev/entrega/dispatcher/internal/fair
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        use-cases:
          files: ["!$test", "**/dispatcher/internal/service/*.go", "**/dispatcher/internal/service/history/**", "**/dispatcher/internal/service/publishing/**", "**/dispatcher/internal/service/signin/**", "**/dispatcher/internal/service/tenancy/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/service/
            - github.com/entrega-dev/entrega/dispatcher/internal/apikeys
            - github.com/entrega-dev/entrega/dispatcher/internal/auth
            - github.com/entrega-dev/entrega/dispatcher/internal/directory
            - github.com/entrega-dev/entrega/dispatcher/internal/internalfields
            - github.com/entrega-dev/entrega/dispatcher/internal/sources
            - github.com/entrega-dev/entrega/dispatcher/internal/suspension
            - github.com/entrega-dev/entrega/dispatcher/internal/redact
            - github.com/entrega-dev/entrega/dispatcher/internal/telemetry
            - github.com/entrega-dev/entrega/dispatcher/internal/store
            - github.com/entrega-dev/entrega/dispatcher/internal/fair
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        handlers:
          files: ["!$test", "**/dispatcher/internal/rest/**", "**/dispatcher/internal/historyapi/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/service
            - github.com/entrega-dev/entrega/dispatcher/internal/auth
            - github.com/entrega-dev/entrega/dispatcher/internal/rawjson
            - github.com/entrega-dev/entrega/dispatcher/internal/historyapi/openapi
            - github.com/entrega-dev/entrega/dispatcher/internal/rest$
            - github.com/entrega-dev/entrega/dispatcher/internal/fair
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        ingest:
          files: ["!$test", "**/dispatcher/internal/ingest/**"]
          list-mode: lax
          deny: *the-others
          allow:
            - github.com/entrega-dev/entrega/dispatcher/internal/service/publishing
            - github.com/entrega-dev/entrega/dispatcher/internal/broker
            - github.com/entrega-dev/entrega/dispatcher/internal/egress
            - github.com/entrega-dev/entrega/dispatcher/internal/rawjson
            - github.com/entrega-dev/entrega/dispatcher/internal/sources
            - github.com/entrega-dev/entrega/dispatcher/internal/webhook
        no-kubernetes-client:
          files: ["!$test", "**/dispatcher/internal/**", "!**/dispatcher/internal/kube/**", "!**/dispatcher/internal/auth/**", "!**/dispatcher/internal/historyapi/**"]
          deny:
            - {pkg: k8s.io/client-go, desc: the API server is reached through kube}
            - {pkg: sigs.k8s.io/controller-runtime, desc: the API server is reached through kube}
        plugin-commands:
          files: ["!$test", "**/cmd/kubectl-entrega/internal/cmd/**", "**/cmd/kubectl-entrega/internal/cli/**"]
          deny:
            - {pkg: github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cmd, desc: commands share code through cli}
        shared:
          files: ["!$test", "**/api/**", "**/internal/endpoint/**", "**/internal/expr/**", "**/internal/transform/**", "**/cmd/kubectl-entrega/**"]
          deny:
            - {pkg: github.com/entrega-dev/entrega/controllers, desc: several programs share this package}
            - {pkg: github.com/entrega-dev/entrega/dispatcher, desc: several programs share this package}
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
