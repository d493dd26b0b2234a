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
          files: ["**/internal/{request,refusal,disk,display,share,upstream,txn,vault,store}/**", "!$test"]
          list-mode: lax
          allow:
            - toolgate/config
            - toolgate/internal/disk
            - toolgate/internal/display
            - toolgate/internal/refusal
            - toolgate/internal/request
            - toolgate/internal/store
            - toolgate/internal/vault
          deny:
            - {pkg: toolgate/, desc: imports point down}
        decisions:
          files: ["**/{rules,approvals,compensate}/**", "**/internal/{call,breaker,budget,backoff,pause,grant,mark}/**", "!$test"]
          list-mode: lax
          allow:
            - toolgate/approvals
            - toolgate/config
            - toolgate/internal/backoff
            - toolgate/internal/breaker
            - toolgate/internal/budget
            - toolgate/internal/call
            - toolgate/internal/grant
            - toolgate/internal/hook
            - toolgate/internal/mark
            - toolgate/internal/pause
            - toolgate/internal/display
            - toolgate/internal/refusal
            - toolgate/internal/request
            - toolgate/rules
          deny:
            - {pkg: toolgate/, desc: decisions do no I/O}
            - {pkg: os$, desc: decisions do no I/O}
        state:
          files: ["**/internal/{change,notify,active,manifest,records,dispatch,schedule,figures,mcp,mask}/**", "**/ledger/**", "!$test"]
          deny:
            - {pkg: toolgate/internal/guard, desc: imports point down}
            - {pkg: toolgate/internal/review, desc: imports point down}
            - {pkg: toolgate/internal/rewind, desc: imports point down}
            - {pkg: toolgate/internal/reconcile, desc: imports point down}
            - {pkg: toolgate/internal/console, desc: imports point down}
            - {pkg: toolgate/internal/signin, desc: imports point down}
            - {pkg: toolgate/internal/login, desc: imports point down}
            - {pkg: toolgate/internal/retention, desc: imports point down}
            - {pkg: toolgate/internal/health, desc: imports point down}
            - {pkg: toolgate/internal/move, desc: imports point down}
            - {pkg: toolgate/internal/trial, desc: imports point down}
            - {pkg: toolgate/internal/password, desc: imports point down}
            - {pkg: toolgate/internal/wire, desc: imports point down}
            - {pkg: toolgate/proxy, desc: imports point down}
            - {pkg: toolgate/web, desc: imports point down}
        services:
          files: ["**/internal/{guard,review,rewind,reconcile,console,signin,login,retention,health,move,trial}/**", "!$test"]
          deny:
            - {pkg: toolgate/internal/wire, desc: services know no listener}
            - {pkg: toolgate/proxy, desc: services know no listener}
            - {pkg: toolgate/web, desc: services know no listener}
        listeners:
          files: ["**/proxy/**", "**/web/**", "!$test"]
          deny:
            - {pkg: toolgate/internal/store, desc: listeners reach the store through a service}
            - {pkg: toolgate/internal/txn, desc: listeners reach the store through a service}
            - {pkg: toolgate/internal/records, desc: listeners reach the store through a service}
            - {pkg: toolgate/internal/change, desc: listeners reach the store through a service}
        commands:
          files: ["$all", "!**/cmd/gateway/**", "!**/internal/{server,telemetry,client,draft,demo,shop,dev}/**", "!$test"]
          deny:
            - {pkg: toolgate/internal/server, desc: imports point down}
            - {pkg: toolgate/internal/telemetry, desc: imports point down}
            - {pkg: toolgate/internal/client, desc: imports point down}
            - {pkg: toolgate/internal/draft, desc: imports point down}
            - {pkg: toolgate/internal/demo, desc: imports point down}
            - {pkg: toolgate/internal/shop, desc: imports point down}
        backends:
          files: ["$all", "!**/cmd/gateway/**", "!**/internal/store/**", "!**/internal/dev/**", "!$test"]
          deny:
            - {pkg: toolgate/internal/store/sqlite, desc: only cmd/gateway names a back end}
            - {pkg: toolgate/internal/store/redis, desc: only cmd/gateway names a back end}
            - {pkg: toolgate/internal/store/postgres, desc: only cmd/gateway names a back end}
        product:
          files: ["$all", "!**/internal/dev/**", "!$test"]
          deny:
            - {pkg: toolgate/internal/dev, desc: it is not part of the program}
  exclusions:
    presets:
      # Errors from Close, Flush and printing to a terminal have no remedy.
      - std-error-handling
    rules:
      # MCP's newest revision deprecates roots, but clients still send them.
      - {path: e2e/mcp/roots_test.go, linters: [staticcheck], text: the roots feature is deprecated}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
