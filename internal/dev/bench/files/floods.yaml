listen: {{.Listen}}
admin: {listen: "127.0.0.1:0"}
secret: a-secret-for-the-benchmark-and-nothing-else
{{.Store}}
limits: {memory: {{.Memory}}}
upstreams:
  shop: {url: "http://{{.Upstream}}", prefix: /}
  hung: {protocol: mcp, command: [sleep, "600"], timeout: 5s, unmatched: {write: low}}
agents:
  steady: {token: a-token-for-the-benchmark}
  flooder: {token: a-token-for-the-flood}
reviewers:
  nobody: {token: a-reviewer-who-never-decides}
approvals:
  high: {wait: 5m}
  critical: {quorum: 1}
sagas: {max_steps: 100000}
tools:
  charge:
    upstream: shop
    match: POST /charges
    rules:
      - {if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}
      - {if: {body.amount: {gt: 100000}}, risk: deny, reason: OVER_LIMIT}
  upload: {upstream: shop, match: POST /uploads, risk: high, approval: {wait: 0s}}
  query:
    upstream: shop
    match: POST /query
    rules: [{sql: body.sql}]
