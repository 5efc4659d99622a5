openapi: 3.1.0
info:
  title: ctxgate REST door
  version: '1'
  description: |
    Calls skills and manages documents, contexts and registered skills. See docs/rest.md.
    MCP, the OAuth endpoints and the console's own API are not described here.
servers:
  - url: '{gateway}'
    variables:
      gateway: {default: 'http://127.0.0.1:8080/mcp', description: "The gateway's URL, with its path."}
security:
  - bearer: []
  - apiKey: []
tags:
  - {name: skills}
  - {name: documents}
  - {name: contexts}
  - {name: public, description: These need no login.}

paths:
  /tools/{skill}:
    parameters:
      - {name: skill, in: path, required: true, schema: {type: string}, description: The skill's name.}
      - $ref: '#/components/parameters/ContextID'
      - $ref: '#/components/parameters/Mode'
      - $ref: '#/components/parameters/Context'
      - $ref: '#/components/parameters/Receipt'
    post:
      operationId: callSkill
      tags: [skills]
      summary: Call a skill
      description: A tool that ran and failed gives 200, with `result.isError`.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Call'}
            example: {arguments: {}, context: {fiscal_year: 2024}}
      responses:
        '200': {$ref: '#/components/responses/Answer'}
        default: {$ref: '#/components/responses/Error'}

  /tools/execute:
    parameters:
      - $ref: '#/components/parameters/ContextID'
      - $ref: '#/components/parameters/Mode'
      - $ref: '#/components/parameters/Context'
      - $ref: '#/components/parameters/Receipt'
    post:
      operationId: execute
      tags: [skills]
      summary: Call the skill that the body names
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Execution'}
            example: {tool: finance_query, context: {fiscal_year: 2024}, context_payload: {context_id: ticket-4711}}
      responses:
        '200': {$ref: '#/components/responses/Answer'}
        default: {$ref: '#/components/responses/Error'}

  /route:
    parameters:
      - $ref: '#/components/parameters/ContextID'
      - $ref: '#/components/parameters/Mode'
      - $ref: '#/components/parameters/Context'
      - $ref: '#/components/parameters/Receipt'
    post:
      operationId: route
      tags: [skills]
      summary: Rank the caller's skills against a request
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/RouteQuery'}
            example: {query: search orders, top_k: 3}
      responses:
        '200': {$ref: '#/components/responses/Routes'}
        default: {$ref: '#/components/responses/Error'}

  /register:
    parameters:
      - $ref: '#/components/parameters/ContextID'
      - $ref: '#/components/parameters/Mode'
      - $ref: '#/components/parameters/Context'
      - $ref: '#/components/parameters/Shared'
    post:
      operationId: register
      tags: [skills]
      summary: Add a skill, or replace the one of its id
      description: Needs the scope `write:skills`.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Registration'}
            example: {id: restyle, description: Change a corner radius, capability: {protocol: http, endpoint: 'http://design:8001/api/style'}}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Error'}

  /register/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}, description: The registration's id.}
      - $ref: '#/components/parameters/ContextID'
      - $ref: '#/components/parameters/Mode'
      - $ref: '#/components/parameters/Context'
      - $ref: '#/components/parameters/Shared'
    delete:
      operationId: unregister
      tags: [skills]
      summary: Remove a registered skill
      description: Needs the scope `write:skills`.
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Error'}

  /collections/{name}/documents:
    parameters:
      - $ref: '#/components/parameters/Collection'
      - $ref: '#/components/parameters/ContextID'
      - $ref: '#/components/parameters/Mode'
      - $ref: '#/components/parameters/Context'
      - $ref: '#/components/parameters/Shared'
    post:
      operationId: putDocuments
      tags: [documents]
      summary: Store documents, all or none
      description: Needs the scope `write:documents`. A document replaces the one of its id.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: array, minItems: 1, items: {$ref: '#/components/schemas/Document'}}
            example: [{id: a1, title: Late order, text: The valve order is late, time: '2025-03-04'}]
          application/x-ndjson:
            schema: {type: string, description: One Document on each line.}
      responses:
        '200': {$ref: '#/components/responses/Stored'}
        default: {$ref: '#/components/responses/Error'}

  /collections/{name}/documents/{id}:
    parameters:
      - $ref: '#/components/parameters/Collection'
      - {name: id, in: path, required: true, schema: {type: string}, description: The document's id.}
      - $ref: '#/components/parameters/ContextID'
      - $ref: '#/components/parameters/Mode'
      - $ref: '#/components/parameters/Context'
      - $ref: '#/components/parameters/Shared'
    delete:
      operationId: deleteDocument
      tags: [documents]
      summary: Remove a document
      description: Needs the scope `write:documents`.
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Error'}

  /contexts:
    parameters:
      - $ref: '#/components/parameters/ContextID'
      - $ref: '#/components/parameters/Mode'
      - $ref: '#/components/parameters/Context'
    post:
      operationId: createContext
      tags: [contexts]
      summary: Create a context, or add to it
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NewContext'}
            example: {id: audit-2024, lifespan: 86400, metadata: {fiscal_year: 2024, topic: year-end audit}}
      responses:
        '200': {$ref: '#/components/responses/Context'}
        default: {$ref: '#/components/responses/Error'}
    get:
      operationId: listContexts
      tags: [contexts]
      summary: List the caller's live contexts, newest first, or search them
      parameters:
        - {name: query, in: query, schema: {type: string}, description: Words to find in fields and notes.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, default: 50}, description: A page has at most 200.}
        - $ref: '#/components/parameters/Cursor'
      responses:
        '200': {$ref: '#/components/responses/ContextPage'}
        default: {$ref: '#/components/responses/Error'}

  /contexts/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}, description: The context's id.}
      - $ref: '#/components/parameters/ContextID'
      - $ref: '#/components/parameters/Mode'
      - $ref: '#/components/parameters/Context'
    get:
      operationId: readContext
      tags: [contexts]
      summary: Read a context, with the caller's calls under it
      parameters:
        - $ref: '#/components/parameters/Cursor'
      responses:
        '200': {$ref: '#/components/responses/ContextStory'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: endContext
      tags: [contexts]
      summary: End a context
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Error'}

  /jwks.json:
    get:
      operationId: getKeys
      tags: [public]
      summary: Get the keys that verify context tokens and receipts
      security: []
      responses:
        '200':
          description: A JSON Web Key Set, newest key first.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/KeySet'}
        '429': {$ref: '#/components/responses/Error'}
        '503':
          description: The keys cannot be loaded.
          content:
            text/plain:
              schema: {type: string}

  /healthz:
    get:
      operationId: getHealth
      tags: [public]
      summary: Ask whether the process answers
      security: []
      responses:
        '200': {$ref: '#/components/responses/Up'}

  /readyz:
    get:
      operationId: getReadiness
      tags: [public]
      summary: Ask whether the gateway should be sent requests
      security: []
      responses:
        '200': {$ref: '#/components/responses/Up'}
        '503':
          description: It should not, and the message says why.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Error'}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: An access token or an API key. Under `auth none` no credential is needed.}
    apiKey: {type: apiKey, in: header, name: X-API-Key}

  parameters:
    ContextID:
      name: X-MCP-Context-ID
      in: header
      description: Names the task. The request's context is pinned under it.
      schema: {$ref: '#/components/schemas/ContextID'}
    Mode:
      name: X-MCP-Context-Mode
      in: header
      description: By default, the gateway's `mode` option.
      schema: {$ref: '#/components/schemas/Mode'}
    Context:
      name: X-MCP-Context
      in: header
      description: The request's context, as a percent-encoded JSON object.
      schema: {type: string}
      example: '%7B%22fiscal_year%22%3A2024%7D'
    Receipt:
      name: X-MCP-Receipt
      in: header
      description: Asks for a signed `context_provenance.receipt`.
      schema: {type: boolean}
    Shared:
      name: shared
      in: query
      description: Whether to act for all tenants, which needs the scope `admin`. An administrator's registrations do so by default.
      schema: {type: boolean}
    Collection: {name: name, in: path, required: true, schema: {type: string}, description: The collection's name.}
    Cursor: {name: cursor, in: query, schema: {type: string}, description: The `next_cursor` of the last page.}

  headers:
    ContextID:
      required: true
      description: The id that the request gave, or one that the gateway minted.
      schema: {$ref: '#/components/schemas/ContextID'}

  responses:
    Answer:
      description: The tool's result, and what the gateway applied.
      headers:
        X-MCP-Context-ID: {$ref: '#/components/headers/ContextID'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Answer'}
    Routes:
      description: The skills that reach the threshold, best first. With `invoke`, the best one's answer.
      headers:
        X-MCP-Context-ID: {$ref: '#/components/headers/ContextID'}
      content:
        application/json:
          schema:
            oneOf:
              - {type: array, items: {$ref: '#/components/schemas/Route'}}
              - $ref: '#/components/schemas/Answer'
    Done:
      description: It is done.
      headers:
        X-MCP-Context-ID: {$ref: '#/components/headers/ContextID'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Status'}
    Stored:
      description: The documents are on disk.
      headers:
        X-MCP-Context-ID: {$ref: '#/components/headers/ContextID'}
      content:
        application/json:
          schema:
            type: object
            required: [status, stored]
            properties:
              status: {const: ok}
              stored: {type: integer, minimum: 1}
    Context:
      description: The context as it is now stored.
      headers:
        X-MCP-Context-ID: {$ref: '#/components/headers/ContextID'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Context'}
    ContextPage:
      description: A page of contexts.
      headers:
        X-MCP-Context-ID: {$ref: '#/components/headers/ContextID'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/ContextPage'}
    ContextStory:
      description: The context and its calls.
      headers:
        X-MCP-Context-ID: {$ref: '#/components/headers/ContextID'}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/ContextStory'}
    Error:
      description: A refusal or a failure. ErrorCode gives the status of each.
      headers:
        X-MCP-Context-ID: {$ref: '#/components/headers/ContextID'}
        Retry-After: {schema: {type: integer}, description: Seconds to wait after `rate_limited`.}
        WWW-Authenticate: {schema: {type: string}, description: How to log in or get the missing scopes.}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Error'}
    Up:
      description: All is well.
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Status'}

  # Requests are closed, since the gateway refuses an unknown key. Answers are open, so that they can grow.
  schemas:
    ContextID: {type: string, pattern: '^[!-~]{1,128}$'}
    Mode: {type: string, enum: [strict, adaptive, none]}
    Texts: {type: array, items: {type: string}}
    Values: {type: object, additionalProperties: true, description: Any JSON values by name.}
    Status:
      type: object
      required: [status]
      properties:
        status: {const: ok}

    Call:
      type: object
      additionalProperties: false
      properties:
        arguments: {$ref: '#/components/schemas/Values', description: The tool's arguments.}
        query: {description: Short for `arguments.query`.}
        limit: {description: Short for `arguments.limit`.}
        offset: {description: Short for `arguments.offset`.}
        context: {$ref: '#/components/schemas/Values', description: The request's context.}
        context_payload: {$ref: '#/components/schemas/ContextPayload'}
    Execution:
      type: object
      description: A Call that names its skill.
      required: [tool]
      additionalProperties: false
      properties:
        tool: {type: string, minLength: 1}
        arguments: {$ref: '#/components/schemas/Values'}
        query: {description: Short for `arguments.query`.}
        limit: {description: Short for `arguments.limit`.}
        offset: {description: Short for `arguments.offset`.}
        context: {$ref: '#/components/schemas/Values'}
        context_payload: {$ref: '#/components/schemas/ContextPayload'}
    ContextPayload:
      type: object
      additionalProperties: false
      properties:
        context_id: {$ref: '#/components/schemas/ContextID'}
        context_ttl: {type: number, exclusiveMinimum: 0, description: The context's lifetime in milliseconds.}
        resources: {type: array, items: {$ref: '#/components/schemas/Resource'}}
        constraints: {$ref: '#/components/schemas/Constraints'}
    Resource:
      type: object
      description: A table that the SQLite tools may use.
      required: [uri]
      additionalProperties: false
      properties:
        uri: {type: string, examples: ['sqlite://./prod.db#users']}
        type: {type: string}
        schema:
          type: object
          additionalProperties: false
          properties:
            columns: {type: [array, object], items: {type: [string, object]}, description: 'A list of names or of {name, type}, or types by name.'}
            tokenize: {type: string}
    Constraints:
      type: object
      description: Narrows what the SQLite tools may do.
      additionalProperties: false
      properties:
        max_rows: {type: integer}
        allowed_operations: {$ref: '#/components/schemas/Texts'}
        timeout_ms: {type: integer}
        filter: {type: string}

    Answer:
      type: object
      description: A search has `results` and `total_matched`. Any other tool has `result`.
      required: [context_id, context_provenance]
      oneOf:
        - required: [result]
        - required: [results, total_matched]
      properties:
        result: {$ref: '#/components/schemas/ToolResult'}
        results: {type: array, items: {$ref: '#/components/schemas/Hit'}}
        total_matched: {type: integer, description: 'After filters, and before the threshold and the limit.'}
        context_id: {$ref: '#/components/schemas/ContextID'}
        context_provenance: {$ref: '#/components/schemas/Provenance'}
        context_used: {$ref: '#/components/schemas/Values', description: 'In adaptive mode: the defaults that were filled, and `reason` if there are any.'}
        route: {$ref: '#/components/schemas/Route', description: Only from /route.}
    ToolResult:
      type: object
      description: An MCP tool result.
      additionalProperties: true
      properties:
        content: {type: array, items: {$ref: '#/components/schemas/Values'}}
        structuredContent: {description: An HTTP service's JSON is here.}
        isError: {type: boolean}
    Hit:
      type: object
      description: The document's other fields stand beside these.
      required: [id, title, snippet, score]
      additionalProperties: true
      properties:
        id: {type: string}
        title: {type: string}
        snippet: {type: string, description: Plain text.}
        snippet_html: {type: string, description: If the skill has `highlight`.}
        score: {type: number}
        shared: {type: boolean}
    Provenance:
      type: object
      required: [context_id, mode, skill, trace_id, fields, applied_filters]
      properties:
        context_id: {$ref: '#/components/schemas/ContextID'}
        mode: {$ref: '#/components/schemas/Mode'}
        skill: {type: string}
        trace_id: {type: string}
        fields: {$ref: '#/components/schemas/Fields'}
        notes: {$ref: '#/components/schemas/Fields'}
        applied_filters: {$ref: '#/components/schemas/Texts', description: The fields that filtered a search or were written into arguments.}
        time_range:
          type: object
          required: [start_time, end_time]
          properties:
            start_time: {type: string, format: date-time}
            end_time: {type: string, format: date-time, description: Excluded.}
        relevance_threshold: {type: number}
        total_matched: {type: integer}
        rerank: {type: string, description: Whether the reranker's order was applied.}
        sql: {$ref: '#/components/schemas/Values', description: What an SQLite tool reports of its resources and limits.}
        receipt: {type: string, description: A compact JWS over the call.}
    Fields: {type: object, additionalProperties: {$ref: '#/components/schemas/Field'}}
    Field:
      type: object
      required: [value, source]
      properties:
        value: {description: '`***` if the field is sensitive.'}
        source: {type: string, enum: [claim, config, stored, request, argument, default]}
        scope: {type: string, description: Of the stored context that held the value.}
        coerced_from: {description: What adaptive mode converted.}

    RouteQuery:
      type: object
      required: [query]
      additionalProperties: false
      properties:
        query: {type: string, minLength: 1}
        top_k: {type: integer, minimum: 1, maximum: 100, default: 3}
        threshold: {type: number, minimum: 0, maximum: 1}
        k1: {type: number, minimum: 0, maximum: 100}
        b: {type: number, minimum: 0, maximum: 1}
        weights: {type: object, additionalProperties: {type: number, minimum: 0, maximum: 1000}}
        invoke: {type: boolean, description: Calls the best skill.}
        arguments: {$ref: '#/components/schemas/Values'}
        context: {$ref: '#/components/schemas/Values'}
        context_payload: {$ref: '#/components/schemas/ContextPayload'}
    Route:
      type: object
      required: [skill_id, name, description, score, capability]
      properties:
        skill_id: {type: string}
        name: {type: string}
        description: {type: string}
        score: {type: number, minimum: 0, maximum: 1}
        capability:
          description: Null for a skill that cannot be called.
          oneOf: [{$ref: '#/components/schemas/Capability'}, {type: 'null'}]
    Capability:
      type: object
      additionalProperties: false
      properties:
        protocol: {type: string, examples: [http, mcp, sse, websocket]}
        endpoint: {type: string, description: A URL or an upstream's name.}
        auth_method: {type: string, description: Only reported back.}
        timeout_ms: {type: integer, minimum: 0, maximum: 86400000}
    Registration:
      type: object
      description: A skill as in a skills file (skills.schema.json), without the operator's controls and with `id` and `capability`.
      anyOf:
        - required: [id]
        - required: [name]
      additionalProperties: false
      properties:
        id: {type: string, pattern: '^[A-Za-z0-9_.-]{1,128}$', description: What callers use. By default it is the name.}
        name: {type: string}
        kind: {const: tool}
        description: {type: string}
        tags: {$ref: '#/components/schemas/Texts'}
        capability: {$ref: '#/components/schemas/Capability', description: 'Give this, or `upstream` and `path`.'}
        upstream: {type: string}
        path: {type: string}
        method: {type: string}
        send_context: {type: boolean}
        schema: {type: [object, string], description: 'The JSON Schema of the arguments, or a string that holds it.'}
        timeout_ms: {type: integer, minimum: 0, maximum: 86400000}
        search: {$ref: '#/components/schemas/Values', description: 'Only for an administrator, and without `rerank`.'}
        scopes: {$ref: '#/components/schemas/Texts'}
        modes: {type: array, minItems: 1, items: {$ref: '#/components/schemas/Mode'}}
        context_requirements: {type: object, additionalProperties: {$ref: '#/components/schemas/Values'}}

    Document:
      type: object
      description: Any other member is a field, by which searches can filter.
      required: [id]
      additionalProperties: true
      properties:
        id: {type: [string, integer]}
        title: {type: string}
        text: {type: string}
        time: {type: string, description: An ISO 8601 date or time.}

    NewContext:
      type: object
      additionalProperties: false
      properties:
        scope: {type: string, enum: [persistent, session], default: persistent}
        id: {$ref: '#/components/schemas/ContextID', description: By default it is minted.}
        lifespan: {type: number, description: In seconds. Without one above zero a persistent context does not expire.}
        metadata: {$ref: '#/components/schemas/Values', description: A key that a skill declares is a field. The others are notes.}
        shared: {type: boolean, description: Opens a persistent context to the whole tenant.}
        context: {$ref: '#/components/schemas/Values'}
        context_payload: {$ref: '#/components/schemas/ContextPayload'}
    Context:
      type: object
      required: [context_id, scope, fields, created_at, expires_at]
      properties:
        context_id: {$ref: '#/components/schemas/ContextID'}
        scope: {type: string, enum: [request, task, session, persistent], description: '`request` for an id that has calls and stored nothing.'}
        fields: {$ref: '#/components/schemas/Values'}
        notes: {$ref: '#/components/schemas/Values'}
        context_payload: {$ref: '#/components/schemas/ContextPayload'}
        shared: {type: boolean}
        created_at: {type: string, format: date-time}
        expires_at: {type: [string, 'null'], format: date-time, description: Null for never.}
        score: {type: number, description: In a search of contexts.}
    ContextPage:
      type: object
      required: [contexts]
      properties:
        contexts: {type: array, items: {$ref: '#/components/schemas/Context'}}
        next_cursor: {type: string}
    ContextStory:
      allOf:
        - $ref: '#/components/schemas/Context'
        - type: object
          required: [calls]
          properties:
            calls: {type: array, items: {$ref: '#/components/schemas/CallRecord'}, description: Oldest first.}
            next_cursor: {type: string}
    CallRecord:
      description: A call as the ledger has it. See docs/ledger.md.
      allOf:
        - $ref: '#/components/schemas/Problems'
        - type: object
          required: [time, context_id, method, fields, outcome, duration_ms, stages]
          properties:
            time: {type: string, format: date-time}
            context_id: {$ref: '#/components/schemas/ContextID'}
            trace_id: {type: string}
            realm: {type: string}
            tenant: {type: string}
            subject: {type: string}
            credential: {type: string, description: The kind of credential.}
            key_id: {type: string}
            door: {type: string}
            method: {type: string}
            skill: {type: string}
            upstream: {type: string}
            mode: {$ref: '#/components/schemas/Mode'}
            fields: {$ref: '#/components/schemas/Fields'}
            applied_filters: {$ref: '#/components/schemas/Texts'}
            outcome: {type: string, examples: [ok, tool_error, context_conflict]}
            message: {type: string}
            report_only: {$ref: '#/components/schemas/Problems'}
            duration_ms: {type: number}
            stages:
              type: object
              additionalProperties:
                type: object
                properties:
                  start_ms: {type: number}
                  duration_ms: {type: number}
            arguments: {description: If the ledger keeps them.}
            result: {description: If the ledger keeps it.}
            oversize: {$ref: '#/components/schemas/Texts', description: The members that were cut short or left out for their size.}
            receipt: {type: string}

    KeySet:
      type: object
      required: [keys]
      properties:
        keys:
          type: array
          items: {$ref: '#/components/schemas/Key'}
        retired_keys:
          description: The keys that stopped signing over 90 seconds ago. They verify old receipts, and must verify no token.
          type: array
          items: {$ref: '#/components/schemas/Key'}

    Key:
      type: object
      required: [kid, kty, crv, alg, use, x, 'y']
      properties:
        kid: {type: string}
        kty: {const: EC}
        crv: {const: P-256}
        alg: {const: ES256}
        use: {const: sig}
        x: {type: string}
        'y': {type: string}

    Error:
      allOf:
        - $ref: '#/components/schemas/Problems'
        - type: object
          required: [error, message]
          properties:
            error: {$ref: '#/components/schemas/ErrorCode'}
            message: {type: string, description: Says what to change.}
            context_id: {$ref: '#/components/schemas/ContextID'}
            required_scopes: {$ref: '#/components/schemas/Texts', description: With `insufficient_scope`.}
    Problems:
      type: object
      description: All that is wrong with a context.
      properties:
        missing_fields: {$ref: '#/components/schemas/Texts'}
        unknown_fields: {$ref: '#/components/schemas/Texts'}
        invalid_types:
          type: array
          items:
            type: object
            required: [field, expected, actual]
            properties:
              field: {type: string}
              expected: {type: string}
              actual: {type: string}
    ErrorCode:
      type: string
      oneOf:
        - {const: context_validation_failed, x-status: 400, description: "400. Fields are missing, of the wrong type or unknown."}
        - {const: invalid_request, x-status: 400, description: "400. Bad JSON, arguments, mode or id."}
        - {const: unauthenticated, x-status: 401, description: "401. No valid credential."}
        - {const: insufficient_scope, x-status: 403, description: "403. The credential lacks a scope."}
        - {const: context_forbidden, x-status: 403, description: "403. The credential or a rule does not permit it."}
        - {const: mode_not_allowed, x-status: 403, description: "403. The skill does not list the mode."}
        - {const: origin_forbidden, x-status: 403, description: "403. The gateway does not list the web page."}
        - {const: not_found, x-status: 404, description: "404. Absent, withheld or someone else's."}
        - {const: method_not_allowed, x-status: 405, description: "405. The path takes other methods."}
        - {const: context_conflict, x-status: 409, description: "409. A pinned or twice-given value differs."}
        - {const: context_expired, x-status: 410, description: "410. The context id is past its life."}
        - {const: too_large, x-status: 413, description: "413. Past a limit of size."}
        - {const: unsupported_media_type, x-status: 415, description: "415. Another Content-Type is needed."}
        - {const: rate_limited, x-status: 429, description: "429. Past a limit of rate or number."}
        - {const: upstream_failed, x-status: 502, description: "502. The upstream gave no usable answer."}
        - {const: result_withheld, x-status: 502, description: "502. The result guard held the answer back."}
        - {const: unavailable, x-status: 503, description: "503. A part of the gateway failed."}
        - {const: upstream_timeout, x-status: 504, description: "504. The upstream took too long."}
