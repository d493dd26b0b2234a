# The policy whose figures docs/files-and-shell.md gives.
reviewers:
  ann: {password: not-a-secret-0123456789}
approvals:
  high:
    grants: {for: 8h, calls: 200}
upstreams:
  box:
    url: http://127.0.0.1:9000
tools:
  shell:
    match: POST /run
    idempotency: {dedupe: 0s}
    rules:
      - shell: body.command
        preset: coding
        allow: [python, python3, pytest, make, tox, "./**"]
        env: [PYTHONPATH, DJANGO_SETTINGS_MODULE]
        base: /testbed
        within: [/testbed, /tmp]
        protect: ["**/.env", "**/.git"]
