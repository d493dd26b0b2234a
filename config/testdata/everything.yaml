x-large: &large
  if: {body.amount: {gt: "${LIMIT}"}}
  risk: high

listen: 0.0.0.0:8443
tls: {cert: tls/cert.pem, key: tls/key.pem}
hosts: [gateway.example.com]
origins: [https://app.example.com]
admin: {listen: "127.0.0.1:0", url: https://review.example.com, session: 1d12h}
redis: {url: redis://127.0.0.1:6379, allow_loss: true}
secret: "${SHOP_TOKEN}"
previous_secret: before
limits: {body: 512KB, nesting: 20, answer: 2MiB, holds: 5, memory: 1GiB, header_timeout: 2s, body_timeout: 5s}
retention: {keys: 2d, bodies: 2d, calls: 90d}
ledger: {reads: false, checkpoints: kept/checkpoints, witness: https://witness.example.com/log}
sagas: {on_timeout: compensate, on_failure: wait, on_stuck: stop, settle_wait: 0s, recoverable: [402]}

agents:
  bot: {token: "${BOT_TOKEN}", tenant: acme, owner: carol}
reviewers:
  alice: {token: "${ALICE_TOKEN}", roles: finance}
  bob: {password: "${ALICE_PASSWORD}", roles: [finance, ops], tenants: [acme]}
  audit: {password: reads-only, auditor: true}
approvals:
  medium: {}
  critical: {wait: 0s}

upstreams:
  shop:
    url: https://shop.example.com/v1
    host: Shop.Example.com
    tls: {ca: tls/ca.pem}
    preserve_host: true
    headers: {x-api-key: "${SHOP_TOKEN}"}
    ignore_headers: [X-Trace-*]
    agents: [bot]
    repeatable: true
    idempotency: {required: true}
    outcome:
      failed: {response.ok: {eq: False}}
  files:
    protocol: mcp
    command: [server, "--dirs=a,b"]
    env: {DEBUG: ""}
    prefix: /mcp/files/
    mode: shadow

tools:
  refund:
    upstream: shop
    match: [POST /refunds, "PUT /refunds/{id}"]
    effect: irreversible
    approval: {by: reviewers, quorum: 2, roles: [finance], run: on_approval, grants: {for: 8h, calls: 200}}
    idempotency: {dedupe: 0s}
    before: GET /refunds/{{path.id}}
    unchanged: before.version
    rules:
      - <<: *large
        risk: critical
        reason: LARGE
      - any:
          - body.code: {in: [0123, NO, 5e3, "7"]}
          - expr: "!has(body.note)"
        risk: deny
        message: over $500, or $${literally}
      - {expr: body.a == 1, risk: deny}
      - {sql: body.statement, tables: [orders], levels: {SQL_INSERT: low}}
      - {graphql: body.query, allow: [addComment]}
      - {url: body.uri, hosts: ["*.example.org"]}
      - {file: body.path, within: /workspace, protect: ["**/.env"], base: /workspace}
      - {shell: body.command, allow: [ls, git status]}
      - schema: refund.schema.json
    undo:
      - request: "POST /reversals"
        body: {id: "{{response.id}}", note: null, tags: [0123, 1.50, true]}
        headers: {x-reason: undo}
        if: {status: {in: [200,201]}}
      - {request: "DELETE /notes/{{response.id}}", done: [404], repeatable: false}
      - {upstream: files, mcp: delete_file, arguments: {path: "{{response.receipt}}"}}
  ship:
    upstream: shop
    match: POST /shipments
    repeatable: false
    outcome:
      succeeded: {response.sent: {eq: true}}
    recoverable: []
    completes_saga: true
    undo: none
    reconcile:
      request: POST /search
      not_sent: {response.count: {eq: 0}}
  search: {upstream: shop, match: POST /search, effect: read, upgrade: true}
  look: {upstream: files, mcp: "read_*", effect: read}
  write:
    upstream: files
    mcp: [write_file, edit_file]
    pin: sha256:00
    before: {mcp: read_file, arguments: {path: "{{body.path}}"}}
    undo: {upstream: shop, request: "PUT /files"}

budgets:
  refunds: {tools: refund, limit: 9007199254740993.50, window: 7d}
