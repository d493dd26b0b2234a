listen: {{.Listen}}
admin: {listen: "127.0.0.1:0"}
secret: a-secret-for-the-benchmark-and-nothing-else
{{.Store}}
upstreams:
  shop: {url: "http://{{.Upstream}}", prefix: /}
agents:
  steady: {token: a-token-for-the-benchmark}
  runaway: {token: a-token-for-the-runaway}
reviewers:
  nobody: {token: a-reviewer-who-never-decides}
tools:
  charge:
    match: POST /charges
    undo:
      request: POST /refunds
      body: {charge: {{`"{{response.id}}"`}}, order: {{`"{{body.order}}"`}}}
