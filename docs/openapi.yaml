openapi: 3.0.3
info:
  title: Toolgate
  version: "1"
  description: >-
    The gateway's own routes. Those under /_gateway are on the agents' listener, and cover only the caller's own calls and sagas.
    The rest are on the admin listener. Later versions may add fields and codes.
    A field or query parameter that a route does not read is answered with a 400 that names it.
  license: {name: Apache-2.0}
servers: [{url: "http://127.0.0.1:8081", description: The admin listener}]
security: [{reviewer: []}]
paths:
  /_gateway/calls:
    servers: &agents [{url: "http://127.0.0.1:8080", description: The agents' listener}]
    get:
      operationId: listOwnCalls
      summary: The caller's calls, newest first and without their results
      security: &agent [{agent: []}, {}]
      parameters:
        - {name: session, in: query, description: The Gateway-Session that they were made with, schema: {type: string}}
        - {name: state, in: query, schema: {$ref: "#/components/schemas/CallState"}}
        - &cursor {name: cursor, in: query, description: The next of the page before, schema: {type: string}}
        - &limit {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: A page. It may be short or empty and still have a next.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/OwnCall"}}, next: {type: string}}
        default: &problem {$ref: "#/components/responses/Problem"}
  /_gateway/calls/{id}:
    servers: *agents
    parameters: &id [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getOwnCall
      summary: A call's state, and its result once it has one
      security: *agent
      parameters: &wait
        - name: wait
          in: query
          description: How long to wait, up to 5m, while a call is held or being sent, or a saga is compensating.
          schema: {type: string, example: 20s}
      responses: &outcome
        "200": {description: The call, content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}}
        default: *problem
    delete: {operationId: cancelOwnCall, summary: Withdraw a hold, security: *agent, responses: *outcome}
  /_gateway/sagas/{id}:
    servers: *agents
    parameters: *id
    get:
      operationId: getOwnSaga
      summary: A saga and its steps
      security: *agent
      parameters: *wait
      responses: &saga
        "200": {description: The saga, content: {application/json: {schema: {$ref: "#/components/schemas/Saga"}}}}
        default: *problem
  /_gateway/sagas/{id}/complete:
    servers: *agents
    parameters: *id
    post: {operationId: completeOwnSaga, summary: Let its steps stand; 409 while one is unfinished, security: *agent, responses: *saga}
  /_gateway/sagas/{id}/abort:
    servers: *agents
    parameters: *id
    post: {operationId: abortOwnSaga, summary: Undo its steps, security: *agent, parameters: *wait, responses: *saga}
  /_gateway/hooks/{host}:
    servers: *agents
    post:
      operationId: sendHookEvent
      summary: Ask whether a coding agent's own tool may run, or report a session's start or a tool's end
      security: *agent
      parameters:
        - {name: host, in: path, required: true, schema: {type: string, enum: [claude, codex, gemini]}}
        - {name: wait, in: query, description: Shortens the wait for an approval, schema: {type: string, example: 20s}}
        - {name: home, in: query, description: "The user's home folder, which ~ stands for in rules and commands", schema: {type: string}}
      requestBody: {required: true, description: "The host's event, unchanged", content: {application/json: {schema: {type: object}}}}
      responses:
        "200":
          description: The tool may run, once, or else the event has been noted. Do not send the event again.
          content:
            application/json:
              schema:
                type: object
                required: [allowed]
                properties:
                  allowed: {type: boolean, description: False for an event that asks nothing}
                  call: {type: string, description: "The call's id. A plain read has none"}
        default: *problem

  /api/v1/calls:
    get:
      operationId: listCalls
      summary: Calls, newest first
      parameters:
        - {name: state, in: query, schema: {$ref: "#/components/schemas/CallState"}}
        - &sagaId {name: saga, in: query, schema: {type: string}}
        - &q {name: q, in: query, description: "Words that must all be in the summary, names or reasons", schema: {type: string}}
        - {name: search_bodies, in: query, description: "Lets the words of q also be in the path, or in the unmasked values of the request or answer", schema: {type: boolean, default: false}}
        - &byVerdict {name: verdict, in: query, description: "What the policy made of it, whatever became of it", schema: {type: string, enum: [passed, held, denied]}}
        - &byDecision {name: decision, in: query, description: "What people made of a held call, or that a grant released it", schema: {type: string, enum: [approved, rejected, granted, none]}}
        - &day {name: day, in: query, description: A date in UTC, schema: {type: string, format: date}}
        - &byAgent {name: agent, in: query, schema: {type: string}}
        - &byTenant {name: tenant, in: query, schema: {type: string}}
        - &byUpstream {name: upstream, in: query, schema: {type: string}}
        - &byTool {name: tool, in: query, description: "A tool, or (none) for the calls that matched none", schema: {type: string}}
        - &byReason {name: reason, in: query, description: A rule's code, schema: {type: string}}
        - &byUser {name: user, in: query, description: The call's Gateway-User, schema: {type: string}}
        - &bySession {name: session, in: query, description: The call's Gateway-Session, schema: {type: string}}
        - &byGrant {name: grant, in: query, description: The id of a grant that let the call pass or released it, schema: {type: string}}
        - &since
          name: since
          in: query
          description: Calls sent, or else made, from this time on. A time is RFC 3339, a date in UTC, or a duration before now.
          schema: {type: string, example: 20m}
        - &until {name: until, in: query, description: "Calls sent, or else made, before this time", schema: {type: string}}
        - *cursor
        - *limit
      responses:
        "200":
          description: A page. It may be short or empty and still have a next.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/AdminCall"}}, next: {type: string}}
        default: *problem
  /api/v1/calls/{id}:
    parameters: *id
    get:
      operationId: getCall
      summary: A call with its request and answer, laid out for people and masked
      responses:
        "200": {description: The call, content: {application/json: {schema: {$ref: "#/components/schemas/CallDetail"}}}}
        default: *problem
  /api/v1/calls/{id}/download/{part}:
    parameters: *id
    get:
      operationId: downloadCall
      summary: The whole of one part of a call, masked; 404 if it has no such part, or that is withheld
      parameters:
        - name: part
          in: path
          required: true
          description: The request's line, query, headers and MCP roots; or the body of the request, the snapshot or the answer
          schema: {type: string, enum: [head, body, before, result]}
      responses:
        "200":
          description: An attachment. A body has gzip undone, and is otherwise as it was sent unless `redact` could apply to it
          content: {application/octet-stream: {}}
        default: *problem
  /api/v1/calls/{id}/approve:
    parameters: *id
    post:
      operationId: approveCall
      summary: Approve; 409 if the fingerprint is not the call's, 403 if it is not this reviewer's to approve
      description: >-
        With `grant`, the reviewer also offers a grant. It is given once those who have offered one are a whole quorum, on the narrowest of
        their terms, and the answer then has `hold.granted`. If the offer is refused, so is the approval.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [fingerprint]
              properties:
                fingerprint: {type: string}
                comment: &comment {type: string, maxLength: 4000}
                grant: &offer {$ref: "#/components/schemas/GrantOffer"}
      responses: &call
        "200": {description: The call as it now stands, content: {application/json: {schema: {$ref: "#/components/schemas/AdminCall"}}}}
        default: *problem
  /api/v1/calls/{id}/grant:
    parameters: *id
    get:
      operationId: previewGrant
      summary: What a grant would cover, if this reviewer gave it now. Nothing is changed. A refusal says why it cannot be given
      parameters:
        - {name: for, in: query, description: "These four are as in GrantOffer", schema: {type: string, example: 1h}}
        - {name: calls, in: query, schema: {type: integer, minimum: 1}}
        - {name: session, in: query, schema: {type: boolean, default: false}}
        - {name: vary, in: query, description: Given once for each field, schema: {type: array, maxItems: 50, items: {type: string}}}
      responses:
        "200": {description: The preview, content: {application/json: {schema: {$ref: "#/components/schemas/GrantPreview"}}}}
        default: *problem
  /api/v1/calls/{id}/amend:
    parameters: *id
    post:
      operationId: amendCall
      summary: Reject a call, and offer its agent a changed one. The answer is the rejected call, with `amended`
      description: >-
        The changed call is judged afresh and held, with this reviewer's approval if its terms allow that. It runs only if the agent sends it.
        A refusal changes nothing: 400 for a field that is absent or redacted, 403 if the changed call would be denied, and 409 if the
        fingerprint is not the call's, or another call is the same as the changed one.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [fingerprint, changes]
              properties:
                fingerprint: {type: string}
                changes: &changes
                  type: object
                  description: New values by their fields, with at most 64 KiB in all
                  maxProperties: 50
                  additionalProperties: {nullable: true}
                  example: {body.amount: 15000}
                comment: *comment
      responses: *call
  /api/v1/calls/{id}/reject:
    parameters: *id
    post:
      operationId: rejectCall
      summary: Reject, or revoke an approval that is not spent. A grant that was given with the approval is revoked too
      requestBody: {content: {application/json: {schema: {type: object, properties: {comment: *comment}}}}}
      responses: *call
  /api/v1/calls/{id}/run:
    parameters: *id
    post: {operationId: runCall, summary: Send an approved call without waiting for its agent; 409 for a counter-offer that the agent has not sent, responses: *call}
  /api/v1/calls/{id}/reconcile:
    parameters: *id
    post: {operationId: reconcileCall, summary: Run an unknown call's probe now, responses: *call}
  /api/v1/calls/{id}/resolve:
    parameters: *id
    post:
      operationId: resolveCall
      summary: Say how an unknown call ended
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [outcome]
              properties:
                outcome: {type: string, enum: [succeeded, failed, not_sent]}
                comment: *comment
                response: {description: The JSON that retries get and an undo reads}
      responses: *call
  /api/v1/calls/resolve:
    post:
      operationId: resolveCalls
      summary: Say how several unknown calls ended. Each is decided by itself
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [calls, outcome]
              properties:
                calls: &callIds {type: array, minItems: 1, maxItems: 10000, items: {type: string}}
                outcome: {type: string, enum: [succeeded, failed, not_sent]}
                comment: *comment
                response: {description: "The JSON that retries get and an undo reads. Only for one call"}
      responses: &reports
        "200":
          description: A report on each call, in the order given
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/CallReport"}}, next: {type: string}}
        default: *problem
  /api/v1/calls/reconcile:
    post:
      operationId: reconcileCalls
      summary: Run several unknown calls' probes now, for up to 20 seconds in all
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [calls], properties: {calls: *callIds}}}}}
      responses: *reports
  /api/v1/grants:
    get:
      operationId: listGrants
      summary: The grants that have time and calls left, newest first
      responses:
        "200":
          description: All of them, on one page
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: &grant {$ref: "#/components/schemas/Grant"}}, next: {type: string}}
        default: *problem
  /api/v1/grants/{id}:
    parameters: *id
    delete:
      operationId: revokeGrant
      summary: Revoke a grant, even one that is used up or has expired; 404 if it has been revoked already
      description: Once this is answered, no replica admits a call under it, or starts to send a hold that it had released. Those holds are cancelled.
      responses:
        "200": {description: The grant, content: {application/json: {schema: *grant}}}
        default: *problem
  /api/v1/pauses:
    get:
      operationId: listPauses
      summary: The pauses in force, oldest first
      responses:
        "200":
          description: All of them, on one page
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/Pause"}}, next: {type: string}}
        default: *problem
    post:
      operationId: pause
      summary: Stop calls. Once this is answered, no replica starts to send a write that it matches; 400 for a name that the config lacks
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PauseRequest"}}}}
      responses: &pause
        "200": {description: The pause, content: {application/json: {schema: {$ref: "#/components/schemas/Pause"}}}}
        default: *problem
  /api/v1/pauses/{id}:
    parameters: *id
    delete: {operationId: resume, summary: Lift a pause. Others may still stop the same calls, responses: *pause}
  /api/v1/logins:
    get:
      operationId: listLogins
      summary: The upstreams that take a login, by name
      responses:
        "200":
          description: All of them, on one page
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/Login"}}, next: {type: string}}
        default: *problem
  /api/v1/logins/{id}:
    parameters: &upstreamName [{name: id, in: path, required: true, description: The upstream's name, schema: {type: string}}]
    delete:
      operationId: logOut
      summary: Delete an upstream's tokens, and ask its authorization server to revoke them
      responses:
        "200":
          description: What came of it
          content:
            application/json:
              schema: {type: object, required: [was_logged_in, revoked], properties: {was_logged_in: {type: boolean}, revoked: {type: boolean}}}
        default: *problem
  /api/v1/logins/{id}/begin:
    parameters: *upstreamName
    post:
      operationId: beginLogin
      summary: Begin a login, in place of any that is not finished. The one in force stays until this is finished
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [callback], properties: {callback: {type: string, description: "Where the browser comes back to: an http URL on loopback"}}}
      responses:
        "200":
          description: The address to open in a browser, within ten minutes
          content: {application/json: {schema: {type: object, required: [url], properties: {url: {type: string}}}}}
        default: *problem
  /api/v1/logins/{id}/finish:
    parameters: *upstreamName
    post:
      operationId: finishLogin
      summary: Put the login in force, as the reviewer who began it
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [query], properties: {query: {type: string, description: The query with which the browser came to the callback}}}
      responses:
        "200": {description: The login, content: {application/json: {schema: {$ref: "#/components/schemas/Login"}}}}
        default: *problem
  /api/v1/rewinds:
    post:
      operationId: rewind
      summary: Undo calls that have run, newest first. If any call is refused, so is the whole, and nothing is changed
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [calls]
              properties:
                calls: *callIds
                comment: *comment
                dry_run: {type: boolean, description: "Change nothing, and say what would be done"}
                manifest: {type: string, description: "That of a dry run. If the policy has changed since, the rewind is refused with 409"}
      responses:
        "200":
          description: The saga, which /api/v1/sagas/{id} then follows. With dry_run, what would be done about each call, newest first
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/AdminSaga"
                  - type: object
                    required: [items, next, manifest]
                    properties: {items: {type: array, items: {$ref: "#/components/schemas/PlannedUndo"}}, next: {type: string}, manifest: {type: string}}
        default: *problem
  /api/v1/rewinds/candidates:
    get:
      operationId: listRewindCandidates
      summary: The writes that match and have run, or may have; 400 with no filter or an empty one, for a name that the gateway does not know, or for more than 10,000
      parameters: [*byAgent, *byTenant, *byUpstream, *byTool, *byReason, *byVerdict, *byDecision, *byUser, *bySession, *byGrant, *day, *since, *until, *sagaId, *q]
      responses:
        "200":
          description: All of their ids, newest first, on one page
          content:
            application/json:
              schema: {type: object, required: [items, next], properties: {items: {type: array, items: {type: string}}, next: {type: string}}}
        default: *problem
  /api/v1/sagas:
    get:
      operationId: listSagas
      summary: Sagas, newest first
      parameters: [{name: state, in: query, schema: {$ref: "#/components/schemas/SagaState"}}, *cursor, *limit]
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/AdminSaga"}}, next: {type: string}}
        default: *problem
  /api/v1/sagas/{id}:
    parameters: *id
    get:
      operationId: getSaga
      summary: A saga
      responses: &adminSaga
        "200": {description: The saga, content: {application/json: {schema: {$ref: "#/components/schemas/AdminSaga"}}}}
        default: *problem
  /api/v1/sagas/{id}/abort:
    parameters: *id
    post: {operationId: abortSaga, summary: Undo its steps, responses: *adminSaga}
  /api/v1/sagas/{id}/complete:
    parameters: *id
    post: {operationId: completeSaga, summary: Let its steps stand, responses: *adminSaga}
  /api/v1/sagas/{id}/retry:
    parameters: *id
    post:
      operationId: retrySaga
      summary: Try a stuck saga's undos again
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                resend_unknown: {type: boolean, description: Also send those that may already have run}
                overwrite: {type: boolean, description: Send them whatever has changed since their steps}
      responses: *adminSaga
  /api/v1/sagas/{id}/resolve:
    parameters: *id
    post:
      operationId: resolveSaga
      summary: Say that what is stuck has been dealt with
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                comment: *comment
                waiting:
                  type: object
                  description: A choice for each call in the saga's `waiting`; 409 if one is lacking
                  additionalProperties: {type: string, enum: [send, skip]}
      responses: *adminSaga
  /api/v1/ledger:
    get:
      operationId: exportLedger
      summary: Entries and then their proofs, as JSON Lines
      description: >-
        The events `grant.given` and `grant.revoked` have `grant`, `givers` and the approved `call`; the first also has the grant's `count` and
        `until`. The entries of a call that a grant admitted have `grant` and `givers`. Those of a counter-offer have `amends`, and its
        `call.taken_up` says that the agent has sent it. Archived entries are read from `ledger.archive.dir`. An export that needs them is
        refused with 409 if that is not set, or if a file is missing or damaged; one that has begun is cut off.
      parameters:
        - *sagaId
        - {name: call, in: query, schema: {type: string}}
        - {name: agent, in: query, schema: {type: string}}
        - {name: event, in: query, description: "Such as call.approved, or just approved; 400 for one that there is not, or a name that fits several", schema: {type: string}}
        - {name: reviewer, in: query, schema: {type: string}}
        - *day
        - {name: since, in: query, description: "Entries from this time on, which is written as for calls", schema: {type: string}}
        - {name: until, in: query, description: Entries before this time, schema: {type: string}}
      responses:
        "200": {description: An export in the format of ledger-format.md, content: {application/jsonl: {}}}
        default: *problem
  /api/v1/ledger/verify:
    get:
      operationId: verifyLedger
      summary: Check every entry that is in the store
      responses:
        "200":
          description: The finding
          content:
            application/json:
              schema:
                type: object
                required: [valid, entries, break_at, message]
                properties:
                  valid: {type: boolean}
                  entries: {type: integer}
                  unsealed: {type: integer}
                  archived: {type: integer, description: How many of the oldest entries are archived}
                  unchecked: {type: integer, description: "How many entries were not checked: the archived ones, which `gateway ledger verify --archive` checks"}
                  break_at: {type: integer, nullable: true}
                  message: {type: string}
        default: *problem
  /api/v1/ledger/checkpoint:
    get:
      operationId: getCheckpoint
      summary: The newest signed checkpoint
      responses: {"200": {description: A C2SP signed note, content: {text/plain: {}}}, default: *problem}
  /api/v1/manifest:
    get:
      operationId: getManifest
      summary: The policy in force
      responses:
        "200": {description: The manifest, content: {application/json: {schema: {type: object, required: [format, sha256]}}}}
        default: *problem
  /healthz:
    get: {operationId: health, summary: The process is up, security: [], responses: {"200": {description: Up}}}
  /readyz:
    get: {operationId: ready, summary: The store takes writes, security: [], responses: {"200": {description: Ready}, "503": {description: Not ready}}}
  /metrics:
    get: {operationId: metrics, summary: Prometheus metrics, security: [], responses: {"200": {description: The metrics}}}

components:
  securitySchemes:
    agent: {type: apiKey, in: header, name: Gateway-Token}
    reviewer: {type: http, scheme: bearer}
  responses:
    Problem:
      description: The gateway's own refusal. A guarded tool's URL answers in the same shape.
      headers: {Gateway-Error: {schema: {type: string}}}
      content:
        application/json:
          schema:
            type: object
            required: [type, title, status, detail, message, error]
            properties:
              type: &text {type: string}
              title: *text
              status: {type: integer}
              detail: *text
              message: *text
              error: &error {type: object, properties: {type: *text, code: *text, message: *text}}
              call:
                allOf:
                  - $ref: "#/components/schemas/Call"
                  - properties: {url: {type: string, description: "With approval_required, the page on which a reviewer decides it"}}
  schemas:
    CallState: {type: string, enum: [denied, held, approved, rejected, expired, cancelled, sending, allowed, succeeded, failed, not_sent, unknown]}
    SagaState: {type: string, enum: [open, completed, compensating, compensated, needs_attention]}
    Call:
      type: object
      required: [id, state, risk, reasons, fingerprint]
      properties:
        id: *text
        state: {$ref: "#/components/schemas/CallState"}
        risk: {type: string, enum: [low, medium, high, critical, deny]}
        reasons: &texts {type: array, items: *text}
        fingerprint: *text
        expires_at: &time {type: string, format: date-time}
        tool: *text
        saga: *text
        undo: {type: string, description: "The state of its step's undo, once the call has run and its saga has then failed, or a rewind has taken it"}
        amended:
          type: object
          description: The counter-offer with which a reviewer rejected it. The agent may send the request with these changes, under a new key
          required: [id, changes]
          properties:
            id: {type: string, description: That of the changed call}
            changes: {allOf: [*changes], description: Empty once the call's body has been deleted}
            state: {type: string, description: "Absent while the offer stands. After that, the changed call's state: do not send it as a new call"}
    OwnCall:
      allOf:
        - $ref: "#/components/schemas/Call"
        - required: [created_at]
          properties: {session: *text, user: *text, created_at: *time}
    Outcome:
      allOf:
        - $ref: "#/components/schemas/Call"
        - properties:
            comment: {type: string, description: That of the reviewer who rejected it}
            detail: {type: string, description: Says in words that the result has been undone or may have been}
            result:
              type: object
              description: The upstream's answer. Its body is in body, text or base64, unless it is empty or not_kept.
              required: [status]
              properties:
                status: {type: integer}
                headers: {type: object, additionalProperties: *texts}
                body: {nullable: true}
                text: *text
                base64: {type: string, format: byte}
                not_kept: {type: boolean}
    Need:
      type: object
      description: So many approvals, each from a reviewer with one of the roles, or from any if there are none. With by, the approval of the agent's owner
      required: [quorum]
      properties: {quorum: {type: integer}, roles: *texts, by: {type: string, enum: [owner]}}
    Vote: {type: object, required: [reviewer, at], properties: {reviewer: *text, comment: *text, at: *time}}
    GrantOffer:
      type: object
      description: The terms of a grant. 400 for more than the config's `grants` allow
      properties:
        for: {type: string, example: 1h, description: How long it lasts. The default is the most that the config allows}
        calls: {type: integer, minimum: 1, description: How many calls it may admit. The default is the most that the config allows}
        session: {type: boolean, description: Keeps it to the approved call's Gateway-Session}
        vary: {type: array, maxItems: 50, items: *text, example: [body.content], description: "Fields that may differ, where a reason is the tool's floor"}
    GrantPreview:
      type: object
      required: [covers, offer, bounds, can_vary, would_give, releases]
      properties:
        covers: {type: string, description: "One sentence, with the narrowest of the terms that this reviewer and earlier ones have offered"}
        offer: {allOf: [*offer], description: "What was asked, with its defaults filled in"}
        bounds: {allOf: [*offer], description: The most that the config allows}
        can_vary: {allOf: [*texts], description: The fields that it makes a difference to let vary}
        would_give: {type: boolean, description: "This reviewer's approval would put it in force. If not, others must offer one too"}
        releases: {type: integer, description: How many other held calls it would let run; 0 without would_give}
        releases_more: {type: boolean, description: "Too many wait to count them all, so it may release more"}
    Grant:
      type: object
      required: [id, covers, call, agent, upstream, givers, calls, used, created_at, expires_at]
      properties:
        id: *text
        covers: {type: string, description: "One sentence, with redacted fields masked"}
        call: {type: string, description: The call with whose approval it was given}
        agent: *text
        tenant: *text
        upstream: *text
        tool: *text
        session: {type: string, description: The only Gateway-Session that it covers}
        vary: *texts
        givers: *texts
        calls: {type: integer, description: How many it may admit}
        used: {type: integer, description: "How many it has admitted, whatever became of them"}
        created_at: *time
        expires_at: *time
        revoked: &vote {$ref: "#/components/schemas/Vote"}
        lapsed: {type: string, description: "In the list: why it covers nothing under the config in force"}
    Approval:
      allOf:
        - *vote
        - properties:
            offer: {allOf: [*offer], description: The grant that the reviewer offered. It was given only if the hold has granted}
            by_grant: {type: boolean, description: A grant of the reviewer's cast this vote. They did not see the call}
    AdminCall:
      allOf:
        - $ref: "#/components/schemas/Call"
        - required: [summary, agent, upstream, method, effect, created_at]
          properties:
            summary: *text
            agent: *text
            tenant: *text
            upstream: *text
            method: *text
            effect: {type: string, enum: [read, write, irreversible]}
            cause:
              type: string
              description: >-
                The gateway's word for why it is in its state. `amended` is a rejection with a counter-offer, or that counter-offer while it is held.
                `grant_ended` is a hold that a grant had released, cancelled because that was revoked or no longer covers it.
                `host` is the outcome that a coding agent's host reported, and `ran` an allowed call that it ran without saying how that ended.
            shadow: {type: boolean}
            created_at: *time
            sent_at: *time
            ended_at: *time
            paused_by: {type: string, description: "A pause that keeps this held or approved call from leaving"}
            user: {type: string, description: "The agent's claim, from Gateway-User"}
            intent: {type: string, description: "The agent's claim, from Gateway-Intent"}
            session: {type: string, description: "The agent's claim, from Gateway-Session"}
            grant:
              type: object
              description: The grant that stood in for its approval. The call passed under it, or was released by it from its hold
              required: [id, givers]
              properties: {id: *text, givers: *texts}
            amends: {type: string, description: The call in whose place a reviewer offered this one}
            status: {type: integer, description: The upstream's}
            hold:
              type: object
              properties:
                by: {type: string, enum: [owner], description: "Present where the agent's own owner must approve. Nobody else's approval counts, except toward also"}
                quorum: {type: integer, description: 0 for a counter-offer that needs no approval}
                roles: *texts
                also: {type: array, items: &need {$ref: "#/components/schemas/Need"}, description: "What else is needed, where the path looks like another tool's"}
                still_needed: {type: array, items: *need, description: The approvals that a held call lacks}
                run: {type: string, enum: [on_retry, on_approval]}
                approvals: {type: array, items: {$ref: "#/components/schemas/Approval"}}
                rejection: *vote
                run_at: {allOf: [*time], description: When the gateway next sends an approved call by itself}
                granted: {type: string, description: The id of the grant that was given with its approval}
                proposed: {type: boolean, description: "It is a counter-offer that its agent has not sent. Until it has, nothing sends it"}
            resolution: {allOf: [*vote, {properties: {outcome: {$ref: "#/components/schemas/CallState"}}}]}
            rewind: {type: string, description: The saga that a person has made to undo it}
            dispute: {$ref: "#/components/schemas/CallState"}
    CallReport:
      type: object
      description: With no error, what was asked was done. A probe that proves nothing leaves its call unknown, with no error
      required: [id]
      properties: {id: *text, state: {$ref: "#/components/schemas/CallState"}, error: *error}
    Login:
      type: object
      required: [upstream, renews]
      properties:
        upstream: *text
        need: {type: string, enum: [not_logged_in, settings_changed, token_expired, token_rejected, refresh_refused, refresh_unknown], description: Why someone must log in. Absent while nobody must}
        cause: {type: string, description: The same in words}
        reviewer: {type: string, description: "Who logged in, unless they wrote to the store while no gateway ran"}
        logged_in_at: *time
        expires_at: {type: string, format: date-time, description: When the present access token ends}
        renews: {type: boolean, description: The gateway has a refresh token}
        refresh_failing: {type: boolean, description: "There is no token to send, and failed refreshes are being tried again"}
    PauseRequest:
      type: object
      description: Either `all`, or the names that a call must all match
      properties: {agent: *text, tenant: *text, upstream: *text, tool: *text, all: {type: boolean}, comment: *comment}
    Pause:
      allOf:
        - $ref: "#/components/schemas/PauseRequest"
        - required: [id, created_at]
          properties:
            id: *text
            created_at: *time
            reviewer: {type: string, description: Who made it}
            budget: {type: string, description: "The budget that its agent exceeded, if no person made it"}
            matches_nothing: {type: boolean, description: "In the list: the config no longer allows any call that it names, so it stops none"}
    Message:
      type: object
      required: [line]
      properties:
        line: *text
        query: *texts
        headers: *texts
        format: *text
        body: *texts
        json: {nullable: true, description: "The whole of a body that is JSON or a URL-encoded form, masked, with numbers as they were sent"}
        no_json: {type: string, description: "Why such a body is not in `json`: it is over 256 KiB, or has a name twice"}
        cut: {type: boolean, description: "Some of it is too long to be given here. The text has ‹cut short› or ‹the rest is not shown› there"}
        whole_body: {type: string, description: "The path of the body's download, if the body is cut or has `no_json`"}
        whole_head: {type: string, description: "The path of the download of a request's line, query and headers, if those are cut"}
        not_kept: {type: string, description: "How much of a denied call's body was kept, in words, where that is not all"}
    CallDetail:
      allOf:
        - $ref: "#/components/schemas/AdminCall"
        - required: [findings]
          properties:
            findings:
              type: array
              items:
                type: object
                properties: {code: *text, message: *text, evidence: {type: array, items: {type: object, properties: {field: *text, value: *text}}}}
            marks:
              type: array
              description: Those that its session had when it was made
              items:
                type: object
                required: [name, left_by]
                properties:
                  name: *text
                  left_by:
                    type: array
                    description: The first calls that left the mark
                    items:
                      type: object
                      required: [upstream, at]
                      properties:
                        call: {type: string, description: Absent for a read that was not recorded}
                        upstream: *text
                        tool: *text
                        summary: *text
                        at: *time
                        shared: {type: boolean, description: Every session of the agent sees it}
                  more: {type: boolean, description: Other calls left it too}
            request: &message {$ref: "#/components/schemas/Message"}
            before: *message
            result: *message
            withheld: {type: string, description: "Why there is no request, or why its body is left out"}
            undo_detail: {type: string, description: "What became of its undo, request by request, in words"}
    Saga:
      type: object
      required: [id, state, steps]
      properties:
        id: *text
        state: {$ref: "#/components/schemas/SagaState"}
        cause: *text
        failed: {type: boolean, description: Its steps are to be undone. One that timed out needs attention without this}
        waits_for: {type: string, description: A failing upstream for which its next undo waits}
        steps:
          type: array
          items:
            type: object
            required: [call, tool, state, undo]
            properties:
              call: *text
              tool: *text
              state: {$ref: "#/components/schemas/CallState"}
              undo: &undoState {type: string, enum: [none, ready, sending, done, missing, unrenderable, failed, unknown, changed, resolved]}
              rewind: {type: string, description: "Set where a person has asked to undo the step. The undo is then that rewind's"}
              problem: *text
              unchecked: {type: boolean, description: Its undo was sent with no read from after the write to compare with}
              overwrite: {type: boolean, description: A person had its undo sent without the check for changes}
              requests:
                type: array
                description: Those of its undo, in the order of sending
                items:
                  type: object
                  required: [request, state]
                  properties:
                    request: {type: string, description: As the config words it}
                    state: *undoState
                    attempts: {type: integer}
                    status: {type: integer}
                    may_have_run: {type: boolean, description: "It is not known to be done, though a try of it may have run"}
                    next_try_at: *time
    AdminSaga:
      allOf:
        - $ref: "#/components/schemas/Saga"
        - required: [agent, created_at, updated_at]
          properties:
            agent: {type: string, description: Empty for a rewind of several agents' calls}
            tenant: *text
            created_at: *time
            updated_at: *time
            rewind:
              description: Who made it and why, and whose calls it has, if it is a rewind
              allOf: [*vote, {required: [agents], properties: {agents: *texts}}]
            resolution: *vote
            history:
              type: array
              description: The last 50 things that people have done with it, oldest first
              items:
                allOf: [*vote, {required: [action, detail], properties: {action: {type: string, enum: [aborted, completed, retried, resolved]}, detail: *text}}]
            waiting: {type: array, items: *text, description: The calls whose undos wait behind a stuck one}
            changes:
              type: array
              description: What held undos back, masked, and cut if it is long. Given when one saga is read
              items:
                type: object
                required: [call, field, before, after, now]
                properties: {call: *text, field: *text, before: *text, after: *text, now: *text}
    PlannedUndo:
      type: object
      required: [id]
      properties:
        id: *text
        agent: *text
        tool: *text
        summary: *text
        error: {allOf: [*error], description: Why no rewind may have the call}
        undo:
          allOf: [*undoState]
          description: >-
            `ready` if its requests would be sent, `none` if it needs no undo, and `missing` or `unrenderable` if it would be left to a person.
            Beside an error, what an earlier saga or rewind has made of it, if anything.
        reason: {type: string, description: "Why it would not be undone, whether it is refused or left to a person"}
        requests:
          type: array
          description: Masked, without headers, and as lines only
          items:
            allOf:
              - *message
              - required: [upstream]
                properties: {upstream: *text, withheld: {type: boolean, description: "Some of it is left out, as the gateway cannot tell what to mask"}}
        checked: {type: boolean, description: Nothing is sent if what the undo restores has changed since the call}
        unchecked: {type: boolean, description: "The undo restores something, and is sent with no way to tell whether that has changed"}
        waits: {type: boolean, description: "The undo would wait for a person, behind a newer call that cannot be undone"}
