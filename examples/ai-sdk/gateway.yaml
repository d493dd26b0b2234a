# Holds large refunds, and tells the agent's host what becomes of them.
upstreams:
  shop: {url: "http://127.0.0.1:9000"}

agents:
  support-bot: {token: "${GATEWAY_TOKEN}"}

reviewers:
  reviewer: {password: "${REVIEWER_SECRET}", token: "${REVIEWER_SECRET}"}

approvals:
  high: {wait: 0s}  # the turn ends at once, and the webhook starts the next

tools:
  refund:
    match: POST /refunds
    effect: irreversible
    risk: low
    summary: "Refund {{body.amount}} cents of order {{body.order}}"
    rules:
      - {if: {body.amount: {gt: 5000}}, risk: high, reason: LARGE_REFUND}

notifications:
  host:
    url: http://127.0.0.1:9001
    secret: "${WEBHOOK_SECRET}"
    events: [call.approved, call.rejected, call.expired, call.finished]
