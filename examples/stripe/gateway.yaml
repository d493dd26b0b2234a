# Stripe behind the gateway. The agent holds only its own token, never the Stripe key.

upstreams:
  stripe:
    url: "${STRIPE_URL}"
    # Stripe's SDKs take a host and a port, but no path.
    prefix: /
    headers:
      Authorization: "Bearer ${STRIPE_KEY}"

agents:
  support-bot: {token: "${GATEWAY_TOKEN}"}

approvals:
  high: {wait: 10s}

tools:
  refund:
    match: POST /v1/refunds
    effect: irreversible
    risk: low
    summary: "Refund {{body.amount}} cents of {{body.charge}}"
    rules:
      # This also matches a refund with no amount, which Stripe takes for a full one.
      - if:
          body.amount: {gt: 5000}
        risk: high
        reason: LARGE_REFUND
    # The SDK makes a new key for each call, so a model's own retry would refund twice.
    idempotency: {dedupe: 10m}
    # Stripe answers a repeated key with the first result, so an unknown refund may be sent again.
    repeatable: true
