listen: {{.Listen}}
admin: {listen: "127.0.0.1:0"}
secret: a-secret-for-the-benchmark-and-nothing-else
{{.Store}}
upstreams:
  shop: {url: "http://{{.Upstream}}", prefix: /}
agents:
  bench: {token: a-token-for-the-benchmark, tenant: acme}
reviewers:
  nobody: {token: a-reviewer-who-never-decides}
approvals:
  high: {wait: 0s, grants: {for: 8h, calls: 1000000}}
limits: {memory: 1GiB}
budgets:
  payouts: {tools: [payout, drain], sum: body.amount, limit: 1000000000, window: 24h, per: agent, risk: deny}
tools:
  charge:
    match: POST /charges
    rules: &rules
      - {if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}
      - {if: {body.amount: {gt: 100000}}, risk: deny, reason: OVER_LIMIT}
      - {if: {body.currency: {not_in: [usd, eur]}}, risk: high, reason: CURRENCY}
      - {if: {body.customer.email: {glob: "*@blocked.example"}}, risk: deny, reason: BLOCKED}
      - {if: {body.capture_later: {eq: true}}, risk: high, reason: DELAYED}
  payout: {match: POST /payouts, rules: *rules}
  drain: {match: POST /drain, risk: low}
