agents:
  archivist: {token: "${GATEWAY_TOKEN}"}
approvals:
  high: {wait: 2s}
upstreams:
  s3:
    url: ${S3_URL}
    auth:
      aws: {region: us-east-1, service: s3, access_key: "${S3_ACCESS_KEY}", secret_key: "${S3_SECRET_KEY}"}
    outcome: {not_sent: {status: {eq: 403}}}    # a wrong key or a missing right does not spend the approval
tools:
  # The bucket keeps versions, so deleting the one that a write made undoes that write.
  put-object:
    match: PUT /docs/{key...}
    rules:
      - &other-operation                        # these share the method and the path
        if:
          any:
            - path.key: {blank: true}           # the bucket itself
            - expr: "query.exists(name, name != 'x-id')"
            - header.x-amz-copy-source: {present: true}
            - header.x-amz-acl: {present: true}
            - header.x-amz-grant-read: {present: true}
            - header.x-amz-grant-read-acp: {present: true}
            - header.x-amz-grant-write-acp: {present: true}
            - header.x-amz-grant-full-control: {present: true}
            - header.x-amz-object-lock-mode: {present: true}
            - header.x-amz-object-lock-legal-hold: {present: true}
        risk: deny
        reason: OTHER_OPERATION
    reconcile:
      request: HEAD /docs/{{path.key...}}
      succeeded:
        response_header.x-amz-meta-write: {eq: "{{header.x-amz-meta-write}}"}
    undo: &delete-version
      request: DELETE /docs/{{path.key...}}?versionId={{response_header.x-amz-version-id}}
  delete-object:
    match: DELETE /docs/{key...}
    risk: high
    rules: [*other-operation]
    undo: *delete-version
tests:
  - {request: "PUT /s3/docs/notes/a.txt?x-id=PutObject", expect: passed}
  - {request: "DELETE /s3/docs/notes/a.txt?x-id=DeleteObject", expect: held}
  - {request: "DELETE /s3/docs/notes/a.txt?x-id=DeleteObject&versionId=1", expect: denied}
  - {request: "PUT /s3/docs/notes/a.txt?acl", expect: denied}
  - {request: "PUT /s3/docs/notes/a.txt?x-id=PutObject&renameObject", expect: denied}
  - {request: "PUT /s3/docs?x-id=PutObject&versioning", expect: denied}
  - {request: "DELETE /s3/docs?x-id=DeleteObject", expect: denied}
