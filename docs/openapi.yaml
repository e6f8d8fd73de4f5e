openapi: 3.1.0
info:
  title: Sallyport jobs
  version: "1"
  description: Submit Python that reads approved inputs, and have its inspected result released to one recipient.
servers:
  - url: http://127.0.0.1:4760
security:
  - bearer: []

paths:
  /v1/jobs:
    post:
      operationId: submitJob
      summary: Submit a job
      parameters:
        - name: Idempotency-Key
          in: header
          description: The same key and request give the same job. The same key with another request is refused.
          schema: {type: string, maxLength: 200}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Request"}
      responses:
        "202": {$ref: "#/components/responses/Job", description: Admitted. Location names the job.}
        "200": {$ref: "#/components/responses/Job", description: The earlier job of this idempotency key.}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/jobs/{id}:
    parameters:
      - $ref: "#/components/parameters/Id"
    get:
      operationId: getJob
      summary: Read the record of a job that you submitted
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/jobs/{id}/cancel:
    parameters:
      - $ref: "#/components/parameters/Id"
    post:
      operationId: cancelJob
      summary: Cancel a job. A running one is stopped moments after the reply; one that has ended stays as it is.
      responses:
        "200": {$ref: "#/components/responses/Job"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/results/{link}/:
    parameters:
      - $ref: "#/components/parameters/Link"
    get:
      operationId: getPage
      summary: The reviewer's page, for the recipient only
      security: [{bearer: []}, {basic: []}]
      responses:
        "200":
          description: The page.
          content: {text/html: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/results/{link}/{file}:
    parameters:
      - $ref: "#/components/parameters/Link"
      - {name: file, in: path, required: true, schema: {type: string}}
    get:
      operationId: getFile
      summary: One file of the result, for the recipient only
      security: [{bearer: []}, {basic: []}]
      responses:
        "200":
          description: Exactly the bytes that were inspected. If the file changes on the way, the body is cut short.
          headers:
            Sallyport-SHA256: {description: Their digest., schema: {type: string}}
          content: {text/csv: {}, application/json: {}}
        default: {$ref: "#/components/responses/Refusal"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Prometheus metrics
      security: []
      responses:
        "200": {description: The text format., content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Refusal"}
  /healthz:
    get:
      operationId: getHealth
      summary: Whether the process answers
      security: []
      responses:
        "200": {description: It does.}
  /readyz:
    get:
      operationId: getReadiness
      summary: Whether the service file is valid, the disk has room and the service is not stopping
      security: []
      responses:
        "200": {description: All three hold.}
        default: {$ref: "#/components/responses/Refusal"}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic, description: "For browsers: any user name, and the token as the password."}
  parameters:
    Id: {name: id, in: path, required: true, schema: {type: string}}
    Link: {name: link, in: path, required: true, schema: {type: string}}
  responses:
    Job:
      description: The job's record.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Job"}
    Refusal:
      description: Nothing was done. The manual gives each reason's status.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Refusal"}
  schemas:
    Request:
      type: object
      additionalProperties: false
      required: [profile, code, recipient, workflow]
      properties:
        profile: {type: string, examples: [reconcile@1]}
        code: {type: string, description: "Python. It reads /inputs/NAME, and writes the profile's files to /outputs."}
        inputs:
          type: object
          description: Input ids, by the names that the profile gives them.
          additionalProperties: {type: string}
        recipient: {type: string}
        workflow: {type: string, maxLength: 200, description: Attempts with one id share one retry budget.}
    Job:
      type: object
      required: [id, state, reason, message, result, events, principal, tenant, workflow, recipient, profile,
                 profile_digest, classification, code_sha256, inputs, configuration]
      properties:
        id: {type: string}
        state: {enum: [queued, running, released, rejected, quarantined, cancelled]}
        reason: {type: [string, "null"], description: A fixed code for why the job was not released.}
        message: {type: [string, "null"], description: The service's own words. The job's code cannot choose them.}
        result:
          type: [object, "null"]
          required: [link, expires]
          properties:
            link: {type: string, description: The path of the reviewer's page.}
            expires: {type: string, format: date-time}
        events:
          type: array
          items:
            type: object
            required: [event, time]
            properties:
              event: {enum: [admitted, started, execution_stopped, inspection_completed, released, rejected, disposed]}
              time: {type: string, format: date-time}
        principal: {type: string}
        tenant: {type: string}
        workflow: {type: string}
        recipient: {type: string}
        profile: {type: string}
        profile_digest: {type: string}
        classification: {enum: [public, internal, confidential, restricted]}
        code_sha256: {type: string}
        inputs:
          type: object
          additionalProperties:
            type: object
            properties: {id: {type: string}, sha256: {type: string}}
        configuration:
          type: [object, "null"]
          description: The host, environment, limits, network and checkers that the code ran with.
        untrusted:
          type: object
          description: The job's own text, for public and internal profiles only. Treat it as data.
          required: [notice, stdout, stderr, detail]
          additionalProperties: {type: string}
    Refusal:
      type: object
      required: [reason, message]
      properties:
        message: {type: string}
        reason:
          enum: [bad_request, unauthenticated, unknown_profile, profile_not_allowed, recipient_not_allowed,
                 input_not_available, classification_too_low, network_not_allowed, not_found, method_not_allowed,
                 idempotency_conflict, workflow_profile_differs, retry_budget_exhausted, link_expired,
                 request_too_large, input_unreadable, caller_budget_exhausted, rate_limited, result_damaged,
                 queue_full, profile_changed, environment_mismatch, host_not_qualified, storage_failed, unavailable]
