agents:
  archivist: {token: "${GATEWAY_TOKEN}"}
approvals:
  high: {wait: 2s}
upstreams:
  s3:
    url: ${S3_URL}
    auth:
      aws: {region: us-east-1, service: s3, access_key: "${S3_ACCESS_KEY}", secret_key: "${S3_SECRET_KEY}"}
    outcome: {not_sent: {status: {eq: 403}}}    # S3 refuses a wrong key with 403; this keeps the approval
tools:
  # The bucket keeps versions, so deleting the one that a write made undoes that write.
  put-object:
    match: PUT /docs/{key...}
    rules:
      - &other-operation                        # these share the method and the path
        if:
          any:
            - query.x-id: {not_in: [PutObject, DeleteObject]}
            - query.versionId: {present: true}
            - query.uploadId: {present: true}
            - query.acl: {present: true}
            - query.tagging: {present: true}
            - query.retention: {present: true}
            - query.legal-hold: {present: true}
            - header.x-amz-copy-source: {present: true}
            - header.x-amz-acl: {present: true}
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
