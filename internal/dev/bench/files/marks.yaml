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
  high: {wait: 5m}
limits: {holds: 100000, memory: 1GiB}
tools:
  read:
    match: GET /charges/{id}
    marks: [private]
  stopped:
    match: POST /stopped
    rules:
      - {if: {session.marks.private: {present: true}}, risk: deny, reason: MARKED}
  charge:
    match: POST /charges
    rules:
      - {if: {body.amount: {gt: 1000}}, risk: high, reason: LARGE}
      - {if: {body.amount: {gt: 100000}}, risk: deny, reason: OVER_LIMIT}
      - {if: {body.currency: {not_in: [usd, eur]}}, risk: high, reason: CURRENCY}
      - {if: {body.customer.email: {glob: "*@blocked.example"}}, risk: deny, reason: BLOCKED}
      - {if: {body.capture_later: {eq: true}, session.marks.private: {present: true}}, risk: high, reason: DELAYED}
