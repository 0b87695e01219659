version: "2"

run:
  timeout: 15m
  allow-serial-runners: true

linters:
  default: none
  # govet is left out because "make lint" runs go vet itself.
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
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
