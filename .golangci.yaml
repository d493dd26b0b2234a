version: "2"

run:
  timeout: 30m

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
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    misspell:
      # The call state is spelled this way.
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point one way; docs/architecture.md draws the layers. Tests may
    # reach upward, to run a package against the real parts around it.
    depguard:
      rules:
        config:
          files: ["**/config/*.go", "!$test"]
          deny:
            - {pkg: toolgate/, desc: config is the lowest layer}
        foundations:
          files: ["**/internal/call/**", "**/internal/store/**", "**/internal/upstream/**", "**/internal/mcp/**", "!$test"]
          deny:
            - {pkg: toolgate/rules, desc: imports point down}
            - {pkg: toolgate/approvals, desc: imports point down}
            - {pkg: toolgate/compensate, desc: imports point down}
            - {pkg: toolgate/ledger, desc: imports point down}
            - {pkg: toolgate/internal/guard, desc: imports point down}
            - {pkg: toolgate/proxy, desc: imports point down}
            - {pkg: toolgate/web, desc: imports point down}
        decisions:
          files: ["**/rules/**", "**/approvals/**", "**/compensate/**", "**/ledger/**", "!$test"]
          deny:
            - {pkg: toolgate/internal/guard, desc: imports point down}
            - {pkg: toolgate/proxy, desc: imports point down}
            - {pkg: toolgate/web, desc: imports point down}
        pure:
          files: ["**/rules/**", "**/approvals/**", "**/compensate/**", "!$test"]
          deny:
            - {pkg: toolgate/internal/store, desc: decisions do no I/O}
            - {pkg: toolgate/internal/upstream, desc: decisions do no I/O}
            - {pkg: os$, desc: decisions do no I/O}
        guard:
          files: ["**/internal/guard/**", "!$test"]
          deny:
            - {pkg: toolgate/proxy, desc: the guard knows no listener}
            - {pkg: toolgate/web, desc: the guard knows no listener}
        listeners:
          files: ["**/proxy/**", "**/web/**", "!$test"]
          deny:
            - {pkg: toolgate/internal/store, desc: listeners reach the store through the guard}
            - {pkg: toolgate/internal/server, desc: imports point down}
        backends:
          files: ["$all", "!**/cmd/gateway/**", "!**/internal/store/**", "!**/internal/dev/gatetest/**", "!$test"]
          deny:
            - {pkg: toolgate/internal/store/sqlite, desc: only cmd/gateway names a back end}
            - {pkg: toolgate/internal/store/redis, desc: only cmd/gateway names a back end}
  exclusions:
    presets:
      # Errors from Close, Flush and printing to a terminal have no remedy.
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
