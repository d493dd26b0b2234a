swagger: 2.0
info: {title: Bank, version: 1}
host: 127.0.0.1:9000
basePath: /v2
schemes: [http, https]
paths:
  /payouts:
    post:
      summary: Pay several people
      tags: [Money]
      parameters:
        - {name: batch, in: body, schema: {$ref: "#/definitions/Batch"}}
      responses:
        201: {description: ok}
  /customers/{customer}:
    post:
      operationId: updateCustomer
      tags: [Customers]
    options: {}
  /customers/merge:
    post: {operationId: mergeCustomers}
  /customers/search:
    post: {summary: Search customers}
  /customers/{customer}/credits:
    post:
      operationId: credit
      tags: [Money]
      consumes: [application/x-www-form-urlencoded]
      parameters:
        - {name: amount, in: formData, type: integer, required: true}
        - {name: currency, in: formData, type: string}
        - {name: pin, in: formData, type: string, format: password}
  /projects/{id}/delete:
    post: {}
  /webhooks:
    post: {}
  /search:
    post: {summary: Search by title}
  /files/{path}:
    parameters:
      - {name: path, in: path, type: string, x-multi-segment: true}
    put: {operationId: putFile}
  /auth.revoke:
    get: {description: Revokes a token.}
  /balance:
    get: {tags: [Money]}
definitions:
  Batch:
    required: [items]
    properties:
      items:
        type: array
        items:
          - required: [amount]
            properties:
              amount: {$ref: "#/definitions/Sum"}
              tip: {$ref: "#/definitions/Sum"}
  Sum:
    type: object
    required: [value]
    properties:
      value: {type: string}
      currency_code: {type: string}
