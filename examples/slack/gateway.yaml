# Slack behind the gateway. The agent holds only its own token, never the bot's.

upstreams:
  slack:
    url: "${SLACK_URL}"
    headers:
      Authorization: "Bearer ${SLACK_BOT_TOKEN}"
    # Slack's SDK retries any status but 200, and hides its body. This is how Slack itself says no.
    refusal:
      status: 200
      body: {ok: false, error: "{{detail}}", gateway_error: "{{code}}"}
    # So Slack's own errors come with a 200 too, which would otherwise count as a success.
    outcome:
      unknown: {response.error: {in: [internal_error, fatal_error]}}
      not_sent: {response.error: {in: [ratelimited, invalid_auth, not_authed, token_expired]}}
      failed: {response.ok: {eq: false}}

agents:
  support-bot: {token: "${GATEWAY_TOKEN}"}

approvals:
  high: {wait: 0s}

tools:
  # The SDK sends every call as a POST.
  read:
    match: [POST /auth.test, POST /conversations.list, POST /conversations.history]
    effect: read

  post-message:
    match: POST /chat.postMessage
    summary: "Post in {{body.channel}}: {{body.text}}"
    rules:
      - if:
          body.channel: {not_in: [C0SUPPORT]}
        risk: high
        reason: OTHER_CHANNEL
    # The SDK sends no idempotency key, and tries again when a connection breaks.
    idempotency: {dedupe: 10m}
    undo:
      request: POST /chat.delete
      body: {channel: "{{response.channel}}", ts: "{{response.ts}}"}

  archive-channel:
    match: POST /conversations.archive
    risk: deny

  # Its answer names an address to which the SDK would send the file, and the agent's token, past the gateway.
  upload:
    match: POST /files.getUploadURLExternal
    risk: deny
