openapi: 3.1.0
info:
  title: Whorl
  version: "0"
  description: A hub's HTTP API. The routes under /ui/ serve the built-in page, and may change in any release.
  license: { name: Apache-2.0, identifier: Apache-2.0 }
tags:
  - { name: api, description: Stable }
  - { name: service, description: On every service }
  - { name: page, description: For the built-in page alone }
security: [{ token: [] }, {}]

paths:
  /v1/events:
    post:
      tags: [api]
      summary: Store events, or a log in any known format. The body may be in gzip or zstd
      parameters:
        - { name: Idempotency-Key, in: header, schema: { type: string }, description: A repeat with the same key counts once }
        - { name: Whorl-Skipped, in: header, schema: { type: string }, description: "What the sender left out, as JSON counts by reason" }
        - { name: input-format, in: query, schema: { type: string }, description: The one format to read }
      requestBody:
        required: true
        content:
          application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Event" } } }
          application/x-ndjson: { schema: { type: string } }
          text/plain: { schema: { type: string } }
          application/vnd.whorl.chunk: { schema: { type: string, format: binary } }
      responses:
        "200": { $ref: "#/components/responses/Receipt", description: The accepted events are stored durably }
        "400": { $ref: "#/components/responses/Receipt", description: No record could be understood }
        "408": { $ref: "#/components/responses/Receipt", description: The body paused for too long }
        "413": { $ref: "#/components/responses/Receipt", description: The body is too large }
        "415": { $ref: "#/components/responses/Receipt", description: The encoding is not supported }
        "503": { $ref: "#/components/responses/Receipt", description: Send it again after Retry-After }
  /v1/signals:
    get:
      tags: [api]
      summary: A page of signals, by reqs_rank_1h and then ja4
      parameters:
        - { name: limit, in: query, schema: { type: integer, minimum: 0, maximum: 100000, default: 100 } }
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: The page
          headers: { X-Total-Count: { schema: { type: integer }, description: The number of fingerprints } }
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Signals" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /v1/signals/{ja4}:
    get:
      tags: [api]
      summary: One fingerprint's signals
      parameters: [{ $ref: "#/components/parameters/ja4" }]
      responses:
        "200": { description: Its signals, content: { application/json: { schema: { $ref: "#/components/schemas/Signals" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "404": { $ref: "#/components/responses/NotFound" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /v1/snapshots/latest:
    get:
      tags: [api]
      summary: The newest snapshot file, in zstd or gzip if asked
      parameters:
        - { name: If-None-Match, in: header, schema: { type: string } }
        - { name: wait, in: query, schema: { type: number, minimum: 0, maximum: 300 }, description: Seconds to wait for a newer one }
        - { name: changes, in: query, schema: { type: integer, enum: [0, 1] }, description: "With 1, the files of changes since If-None-Match will do" }
      responses:
        "200":
          description: The file, or those of changes one after the other
          headers: { ETag: { schema: { type: string } } }
          content: { application/octet-stream: {} }
        "304": { description: There is no newer one }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /v1/status:
    get:
      tags: [api]
      summary: The newest generation, the last hour's skipped records, and the edges
      responses:
        "200": { description: The status, content: { application/json: { schema: { $ref: "#/components/schemas/Status" } } } }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /v1/requests:
    get:
      tags: [api]
      summary: A page of refused requests, the newest first. With the action allow or log, the last hour's samples
      parameters:
        - $ref: "#/components/parameters/term"
        - $ref: "#/components/parameters/action"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/requestLimit"
        - $ref: "#/components/parameters/offset"
      responses:
        "200":
          description: The page
          headers: { X-Total-Count: { schema: { type: integer }, description: The number that match } }
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Request" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /v1/samples:
    get:
      tags: [api]
      summary: Samples from all through the last hour, with the features that training reads
      parameters:
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 50000, default: 1000 } }
      responses:
        "200": { description: "Events with their verdicts, one to a line", content: { application/x-ndjson: {} } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /v1/openapi.json:
    get: { tags: [api], summary: This description, responses: { "200": { description: It, content: { application/json: {} } } } }
  /healthz:
    get: { tags: [service], summary: Whether the process runs, responses: { "200": { description: It does, content: { text/plain: {} } } } }
  /readyz:
    get:
      tags: [service]
      summary: Whether it can do its job
      responses:
        "200": { description: It can, content: { text/plain: {} } }
        "503": { description: Why not, content: { text/plain: {} } }
  /metrics:
    get: { tags: [service], summary: Metrics for Prometheus, responses: { "200": { description: Them, content: { text/plain: {} } } } }
  /:
    get: { tags: [page], summary: The dashboard, responses: { "200": { description: It, content: { text/html: {} } } } }
  /ui/files/{name}:
    get:
      tags: [page]
      summary: A script, style or icon
      parameters: [{ name: name, in: path, required: true, schema: { type: string }, example: style.css }]
      responses:
        "200": { description: The file, content: { text/css: {}, text/javascript: {}, image/svg+xml: {} } }
        "404": { $ref: "#/components/responses/NotFound" }
  /ui/status:
    get:
      tags: [page]
      summary: The hub's state; null while it catches up
      responses:
        "200": { description: The state, content: { application/json: { schema: { $ref: "#/components/schemas/HubState" } } } }
  /ui/overview:
    get:
      tags: [page]
      summary: The kinds of visitor over time, what was stopped, and how the origin is
      parameters:
        - $ref: "#/components/parameters/width"
        - $ref: "#/components/parameters/range"
        - $ref: "#/components/parameters/filter"
      responses:
        "200": { description: It, content: { application/json: { schema: { $ref: "#/components/schemas/Overview" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /ui/breakdown:
    get:
      tags: [page]
      summary: The last hour's requests in groups
      parameters:
        - { name: by, in: query, schema: { enum: [kind, client, agent, network, country, host, pages], default: client } }
        - { name: sort, in: query, schema: { enum: [requests, origin_ms], default: requests } }
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/filter"
      responses:
        "200": { description: It, content: { application/json: { schema: { $ref: "#/components/schemas/Breakdown" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /ui/requests:
    get:
      tags: [page]
      summary: What /v1/requests gives, under the filter
      parameters:
        - $ref: "#/components/parameters/term"
        - $ref: "#/components/parameters/action"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/requestLimit"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/filter"
      responses:
        "200": { description: It, content: { application/json: { schema: { $ref: "#/components/schemas/Requests" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /ui/diff:
    get:
      tags: [page]
      summary: How the rules' file differs between two versions
      parameters:
        - { name: to, in: query, schema: { type: integer, minimum: 0 }, description: By default the newest }
        - { name: from, in: query, schema: { type: integer, minimum: 0 }, description: By default the one before }
      responses:
        "200": { description: It, content: { application/json: { schema: { $ref: "#/components/schemas/Diff" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /ui/traffic:
    get:
      tags: [page]
      summary: Requests and errors over time
      parameters:
        - { name: ja4, in: query, schema: { $ref: "#/components/schemas/Key" } }
        - $ref: "#/components/parameters/width"
        - $ref: "#/components/parameters/filter"
        - $ref: "#/components/parameters/range"
      responses:
        "200": { description: The traffic, content: { application/json: { schema: { $ref: "#/components/schemas/Traffic" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /ui/fingerprints:
    get:
      tags: [page]
      summary: A page of fingerprints
      parameters:
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 50 } }
        - $ref: "#/components/parameters/filter"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/start"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/order"
      responses:
        "200": { description: The page, content: { application/json: { schema: { $ref: "#/components/schemas/Page" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /ui/fingerprints.csv:
    get:
      tags: [page]
      summary: All matching fingerprints
      parameters:
        - $ref: "#/components/parameters/filter"
        - $ref: "#/components/parameters/start"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/order"
      responses:
        "200": { description: The table, content: { text/csv: {} } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /ui/fingerprints/{ja4}:
    get:
      tags: [page]
      summary: One fingerprint, with a rule for it
      parameters:
        - { name: ja4, in: path, required: true, schema: { $ref: "#/components/schemas/Key" }, example: t13d1516h2_8daaf6152771_e5627efa2ab1 }
        - $ref: "#/components/parameters/range"
        - { name: action, in: query, schema: { $ref: "#/components/schemas/Action" } }
        - { name: path, in: query, schema: { type: string, pattern: "^(/|\\*$)" }, description: "The rule's path, with * for any text" }
      responses:
        "200": { description: It, content: { application/json: { schema: { $ref: "#/components/schemas/Fingerprint" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /ui/changes:
    get:
      tags: [page]
      summary: The last minutes against those before them
      parameters:
        - { name: minutes, in: query, schema: { type: integer, minimum: 2, maximum: 30, default: 15 } }
        - $ref: "#/components/parameters/filter"
      responses:
        "200": { description: The changes, content: { application/json: { schema: { $ref: "#/components/schemas/Changes" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /ui/clients:
    get:
      tags: [page]
      summary: The names of fingerprints and stand-ins, as far as the last hour's samples tell
      parameters:
        - { name: of, in: query, schema: { type: string }, description: "Their keys, with commas between" }
      responses:
        "200": { description: Them, content: { application/json: { schema: { type: object, additionalProperties: { $ref: "#/components/schemas/Client" } } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
  /ui/search:
    get:
      tags: [page]
      summary: The fingerprints behind a path, host, address, network, agent or request id
      parameters:
        - { name: q, in: query, required: true, schema: { type: string, maxLength: 4096 }, example: "/*" }
        - $ref: "#/components/parameters/filter"
        - $ref: "#/components/parameters/range"
      responses:
        "200": { description: Them, content: { application/json: { schema: { $ref: "#/components/schemas/Found" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /v1/rules:
    get:
      tags: [api]
      summary: The newest version of the rules and switches, or an earlier one
      parameters: [{ name: version, in: query, schema: { type: integer, minimum: 0 } }]
      responses:
        "200": { description: It, content: { application/json: { schema: { $ref: "#/components/schemas/Version" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
    patch:
      tags: [api]
      summary: Make a new version. What is left out stays as it is
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Change" }, example: { observe_only: true } } } }
      responses:
        "200": { description: The version after it, content: { application/json: { schema: { $ref: "#/components/schemas/Version" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "409": { $ref: "#/components/responses/NotFound", description: Someone else changed the same thing after `base` }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /v1/rules/history:
    get:
      tags: [api]
      summary: The versions, the newest first
      parameters:
        - { name: limit, in: query, schema: { type: integer, minimum: 0, default: 100 } }
        - $ref: "#/components/parameters/offset"
      responses:
        "200": { description: Them, content: { application/json: { schema: { $ref: "#/components/schemas/History" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /v1/rules/orders:
    get:
      tags: [api]
      summary: What edges pull. Its form is Whorl's own, and has a version in `format`
      parameters: [{ name: wait, in: query, schema: { type: number, minimum: 0, maximum: 300 } }]
      responses:
        "200": { description: It, content: { application/json: { schema: { type: object } } } }
        "304": { description: If-None-Match has its ETag }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /v1/files:
    get:
      tags: [api]
      summary: The databases and lists that edges pull, each with its BLAKE3 hash, or null while the hub has no version
      parameters: [{ name: wait, in: query, schema: { type: number, minimum: 0, maximum: 300 } }]
      responses:
        "200":
          description: Them
          content:
            application/json:
              schema:
                type: object
                required: [files]
                properties: { files: { type: object, additionalProperties: { type: [string, "null"] } } }
        "304": { description: If-None-Match has its ETag }
        "400": { $ref: "#/components/responses/BadParameter" }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /v1/files/{hash}:
    get:
      tags: [api]
      summary: One of those files
      parameters: [{ name: hash, in: path, required: true, schema: { type: string, pattern: "^[0-9a-f]{64}$" } }]
      responses:
        "200": { description: It, content: { application/octet-stream: {} } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "404": { $ref: "#/components/responses/NotFound" }
  /v1/models:
    post:
      tags: [api]
      summary: Store a CatBoost model, for a change to name as `shadow_model`
      requestBody: { required: true, content: { application/octet-stream: {} } }
      responses:
        "200": { description: Its id, content: { application/json: { schema: { type: object, required: [id], properties: { id: { type: string } } } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
  /v1/protection:
    get:
      tags: [api]
      summary: Raids with their pages, evidence and level, and what became of challenges. An edge answers for itself
      responses:
        "200": { description: The state, content: { application/json: { schema: { $ref: "#/components/schemas/Protection" } } } }
  /v1/protection/reports:
    post:
      tags: [api]
      summary: For edges. Takes one's evidence of the last minute, and gives the sums of the others'
      requestBody: { required: true, content: { application/json: { schema: { type: object }, example: { edge: north } } } }
      responses:
        "200": { description: The others' evidence, content: { application/json: { schema: { type: object } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
  /v1/board:
    post:
      tags: [api]
      summary: For edges. Takes one's encrypted notes on certificates, and gives those of its fleet that it has not read
      requestBody: { required: true, content: { application/json: { schema: { type: object }, example: { fleet: a, member: b } } } }
      responses:
        "200": { description: The unread notes, content: { application/json: { schema: { type: object } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
  /v1/limits/counts:
    post:
      tags: [api]
      summary: For edges. Takes one's counts for the fleet's rate limits, and gives the others'
      requestBody: { required: true, content: { application/json: { schema: { type: object }, example: { edge: 1, heard: 0, limits: [], counts: [] } } } }
      responses:
        "200": { description: The others' counts, content: { application/json: { schema: { type: object } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
  /v1/corrections:
    get:
      tags: [api]
      summary: All corrections
      responses:
        "200": { description: Them, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Correction" } } } } }
    post:
      tags: [api]
      summary: Say what a request, an address, a network or a fingerprint really is
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Correction" }, example: { subject: 192.0.2.1, label: human } } } }
      responses:
        "200": { description: It, content: { application/json: { schema: { $ref: "#/components/schemas/Correction" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
  /v1/whoami:
    get:
      tags: [api]
      summary: Whom the hub takes the sender for, and what it gives to those who show no token
      responses:
        "200": { description: It, content: { application/json: { schema: { $ref: "#/components/schemas/Standing" } } } }
  /v1/tokens:
    post:
      tags: [api]
      summary: Make a named token. Only this answer has it
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, required: [name, role], properties: { name: { $ref: "#/components/schemas/TokenName" }, role: { $ref: "#/components/schemas/Role" } } }
            example: { name: ann, role: editor }
      responses:
        "200": { description: It, content: { application/json: { schema: { $ref: "#/components/schemas/NewToken" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "409": { $ref: "#/components/responses/NotFound", description: A valid token has this name }
    get:
      tags: [api]
      summary: The named tokens, the valid ones first
      responses:
        "200": { description: Them, content: { application/json: { schema: { $ref: "#/components/schemas/Tokens" } } } }
        "403": { $ref: "#/components/responses/Forbidden" }
  /v1/tokens/{name}:
    delete:
      tags: [api]
      summary: Revoke the valid token of this name
      parameters: [{ name: name, in: path, required: true, schema: { $ref: "#/components/schemas/TokenName" }, example: ann }]
      responses:
        "200": { description: "It, as it now is", content: { application/json: { schema: { $ref: "#/components/schemas/Token" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }
        "403": { $ref: "#/components/responses/Forbidden" }
        "404": { $ref: "#/components/responses/NotFound" }
  /ui/verdicts:
    get:
      tags: [page]
      summary: The last hour's scores, actions and shadow models, and a page of the corrections
      parameters:
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/filter"
      responses:
        "400": { $ref: "#/components/responses/BadParameter" }
        "200": { description: Them, content: { application/json: { schema: { $ref: "#/components/schemas/Verdicts" } } } }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /ui/crawlers:
    get:
      tags: [page]
      summary: What each AI crawler did in the last hour
      parameters:
        - $ref: "#/components/parameters/filter"
      responses:
        "200": { description: Them, content: { application/json: { schema: { $ref: "#/components/schemas/Crawlers" } } } }
        "503": { $ref: "#/components/responses/CatchingUp" }
  /ui/draft:
    post:
      tags: [page]
      summary: Edit and check a rules file, and try it on the last hour. Nothing is stored
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Draft" }, example: { rules: "", edit: { add: "[[rule]]\nname = 'a'\nwhen = 'true'\naction = 'log'" } } } } }
      responses:
        "200": { description: It, content: { application/json: { schema: { $ref: "#/components/schemas/Checked" } } } }
        "400": { $ref: "#/components/responses/BadParameter" }

components:
  securitySchemes:
    token: { type: http, scheme: bearer, description: "WHORL_WRITE_TOKEN to send events, WHORL_READ_TOKEN to read, WHORL_ADMIN_TOKEN for all; or a named token, within its role" }
  parameters:
    ja4: { name: ja4, in: path, required: true, schema: { $ref: "#/components/schemas/Ja4" }, example: t13d1516h2_8daaf6152771_e5627efa2ab1 }
    offset: { name: offset, in: query, schema: { type: integer, minimum: 0, default: 0 } }
    range: { name: range, in: query, schema: { $ref: "#/components/schemas/Range" } }
    width: { name: width, in: query, schema: { type: integer, minimum: 200, maximum: 4000, default: 800 } }
    term: { name: q, in: query, schema: { type: string, maxLength: 4096 }, description: "A request id, address, network, JA4, host, URL, path, rule or client, or a part of an agent" }
    action: { name: action, in: query, schema: { enum: [block, challenge, rate_limit, redirect, respond, log, allow] }, description: "By default all but log and allow" }
    until: { name: until, in: query, schema: { type: string, pattern: "^[0-9]" }, description: "Leaves out later requests, so that pages hold still. RFC 3339 or Unix time" }
    requestLimit: { name: limit, in: query, schema: { type: integer, minimum: 0, maximum: 1000, default: 100 } }
    filter:
      name: filter
      in: query
      description: A parameter for each part, with a value as /ui/breakdown gives it
      explode: true
      schema: { type: object, propertyNames: { enum: [kind, client, agent, network, country, host, pages] }, additionalProperties: { type: string } }
    start: { name: q, in: query, schema: { type: string }, description: The start of a JA4 or of one of its hashes }
    sort: { name: sort, in: query, schema: { type: string, pattern: "^(ja4|.*_1h)$", default: reqs_1h } }
    order: { name: order, in: query, schema: { enum: [asc, desc] } }
  responses:
    Receipt: { description: What became of the records, content: { application/json: { schema: { $ref: "#/components/schemas/Receipt" } } } }
    BadParameter: { description: The error names the parameter, content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } } }
    NotFound: { description: There is none, content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } } }
    Forbidden: { description: The sender's role lacks the right, content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } } }
    CatchingUp: { description: The hub has just started, content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } } }
  schemas:
    Ja4: { type: string, pattern: "^[tqd][0-9a-zA-Z]{9}_[0-9a-fA-F]{12}_[0-9a-fA-F]{12}$" }
    Key:
      description: A JA4. Under /ui/ it may also be the stand-in of a client that had none
      type: string
      pattern: "^([tqd][0-9a-zA-Z]{9}|agent-hash)_[0-9a-fA-F]{12}_[0-9a-fA-F]{12}$"
    Time: { type: string, description: RFC 3339 }
    Share: { type: number, minimum: 0, maximum: 1 }
    Range: { enum: [1h, 6h, 24h, 7d, 30d] }
    Action: { enum: [block, challenge] }
    AnyAction: { enum: [block, challenge, rate_limit, log, allow] }
    Counts: { type: object, additionalProperties: { type: integer } }
    Error: { type: object, required: [error], properties: { error: { type: string } } }
    Event:
      type: object
      properties:
        ts: { type: [string, number], description: "RFC 3339, or Unix time in s, ms, µs or ns" }
        ja4: { $ref: "#/components/schemas/Ja4" }
        header_order: { type: string, description: "With no JA4: the names of the headers in their order, with commas between" }
        verdict: { type: object, additionalProperties: true }
        ip: { type: string }
        ua: { type: string }
        path: { type: string }
        protocol: { type: string }
        method: { type: string }
        status: { type: integer }
        cacheable: { type: boolean }
        heuristic: { type: boolean }
        weight: { type: integer, minimum: 1, maximum: 1000000000 }
        host: { type: string }
        edge: { type: string }
        request_id: { type: string }
        asn: { type: integer }
        country: { type: string }
        origin_ms: { type: number, description: The milliseconds until the origin began to answer }
    Request:
      type: object
      description: What is not known is null
      required: [ts, request_id, action, reply, rule, reasons, score, client, ip, ja4, ua, host, method, path, status, edge, asn, country]
      properties:
        ts: { type: [string, "null"], description: RFC 3339 }
        request_id: { type: [string, "null"] }
        action: { $ref: "#/components/schemas/AnyAction" }
        reply: { enum: [redirect, respond, null], description: For a block by a rule with one of these actions }
        rule: { type: [string, "null"] }
        reasons: { type: array, items: { type: string }, description: "Sentences for people, whose wording may change" }
        score: { type: [integer, "null"] }
        client: { type: string, description: A name such as Chrome }
        ip: { type: [string, "null"] }
        ja4: { type: [string, "null"] }
        ua: { type: [string, "null"] }
        host: { type: [string, "null"] }
        method: { type: [string, "null"] }
        path: { type: [string, "null"] }
        status: { type: [integer, "null"] }
        edge: { type: [string, "null"] }
        asn: { type: [integer, "null"] }
        country: { type: [string, "null"] }
    Requests:
      type: object
      required: [total, rows]
      properties:
        total: { type: integer }
        rows:
          type: array
          items:
            type: object
            required: [key, request]
            properties: { key: { $ref: "#/components/schemas/Key" }, request: { $ref: "#/components/schemas/Request" } }
    Client:
      type: object
      required: [name, agent, cache_known]
      properties: { name: { type: [string, "null"] }, agent: { type: [string, "null"] }, cache_known: { type: [number, "null"] } }
    Totals:
      type: object
      required: [people, verified, declared, disguised, unknown, requests, errors, blocked, challenged, limited, answered, failed, timed, origin_ms]
      properties:
        people: { type: number }
        verified: { type: number }
        declared: { type: number }
        disguised: { type: number }
        unknown: { type: number }
        requests: { type: number }
        errors: { type: number }
        blocked: { type: number }
        challenged: { type: number }
        limited: { type: number }
        answered: { type: number }
        failed: { type: number }
        timed: { type: number }
        origin_ms: { type: number }
    Chart:
      type: object
      required: [svg, left, right]
      properties: { svg: { type: string }, left: { type: number }, right: { type: number } }
    Overview:
      type: object
      required: [range, notice, totals, recent, earlier, suspect, points, chart]
      properties:
        range: { $ref: "#/components/schemas/Range" }
        notice: { type: [string, "null"] }
        totals: { $ref: "#/components/schemas/Totals" }
        recent: { $ref: "#/components/schemas/Totals" }
        earlier: { $ref: "#/components/schemas/Totals" }
        suspect: { oneOf: [{ $ref: "#/components/schemas/Part" }, { type: "null" }] }
        chart: { $ref: "#/components/schemas/Chart" }
        points:
          type: array
          items:
            type: object
            required: [time, totals]
            properties: { time: { $ref: "#/components/schemas/Time" }, totals: { $ref: "#/components/schemas/Totals" } }
    Breakdown:
      type: object
      required: [total, totals, rows]
      properties:
        total: { type: integer }
        totals: { $ref: "#/components/schemas/Totals" }
        rows:
          type: array
          items:
            type: object
            required: [value, name, hosting, totals]
            properties:
              value: { type: [string, "null"] }
              name: { type: [string, "null"] }
              hosting: { type: [boolean, "null"] }
              totals: { $ref: "#/components/schemas/Totals" }
    Diff: { type: array, items: { type: array, items: { type: string } } }
    Receipt:
      type: object
      required: [accepted, skipped, reasons]
      properties:
        accepted: { type: integer }
        skipped: { type: integer }
        reasons: { $ref: "#/components/schemas/Counts" }
        examples: { type: array, items: { type: string } }
        error: { type: string }
    Signals:
      type: object
      description: A signal of which nothing is known is absent
      required: [ja4, reqs_1h, reqs_rank_1h, reqs_quantile_1h]
      properties:
        ja4: { $ref: "#/components/schemas/Key" }
        reqs_1h: { type: integer }
        ips_1h: { type: integer }
        uas_1h: { type: integer }
        paths_1h: { type: integer }
        h2h3_ratio_1h: { $ref: "#/components/schemas/Share" }
        browser_ratio_1h: { $ref: "#/components/schemas/Share" }
        cache_ratio_1h: { $ref: "#/components/schemas/Share" }
        heuristic_ratio_1h: { $ref: "#/components/schemas/Share" }
        post_ratio_1h: { $ref: "#/components/schemas/Share" }
        error_ratio_1h: { $ref: "#/components/schemas/Share" }
        reqs_rank_1h: { type: integer }
        ips_rank_1h: { type: integer }
        uas_rank_1h: { type: integer }
        paths_rank_1h: { type: integer }
        reqs_quantile_1h: { $ref: "#/components/schemas/Share" }
        ips_quantile_1h: { $ref: "#/components/schemas/Share" }
        partial: { const: true, description: Some of its requests may have been shed }
    Shed:
      type: object
      description: The fingerprints that were forgotten in the last hour to stay under --max-keys
      required: [keys, requests]
      properties: { keys: { type: integer }, requests: { type: integer } }
    SignalsList: { type: array, items: { $ref: "#/components/schemas/Signals" } }
    MaybeSignals: { oneOf: [{ $ref: "#/components/schemas/Signals" }, { type: "null" }] }
    Status:
      type: object
      required: [generation, age_seconds, window_end, fingerprints, simulated, skipped, shed, edges]
      properties:
        shed: { $ref: "#/components/schemas/Shed" }
        generation: { type: integer }
        age_seconds: { type: number }
        window_end: { $ref: "#/components/schemas/Time" }
        fingerprints: { type: integer }
        simulated: { type: boolean }
        skipped: { $ref: "#/components/schemas/Counts" }
        edges:
          type: object
          additionalProperties:
            type: object
            required: [last_heard, newest_event]
            properties: { last_heard: { $ref: "#/components/schemas/Time" }, newest_event: { $ref: "#/components/schemas/Time" } }
    HubState:
      type: object
      required: [hub, control]
      properties:
        hub: { oneOf: [{ $ref: "#/components/schemas/Hub" }, { type: "null" }] }
        control: { oneOf: [{ $ref: "#/components/schemas/Control" }, { type: "null" }] }
    Hub:
      type: object
      required: [age_seconds, window_end, pinned, simulated, fingerprints, agents, skipped, shed, edges, anonymized, has_clickhouse, history_trouble, totals_trouble]
      properties:
        shed: { $ref: "#/components/schemas/Shed" }
        age_seconds: { type: number }
        window_end: { $ref: "#/components/schemas/Time" }
        pinned: { type: boolean }
        simulated: { type: boolean }
        fingerprints: { type: integer }
        agents: { type: integer, description: The stand-ins of clients that had no JA4 }
        skipped:
          type: array
          items:
            type: object
            required: [reason, meaning, count]
            properties: { reason: { type: string }, meaning: { type: string }, count: { type: integer } }
        edges:
          type: array
          items:
            type: object
            required: [name, heard_seconds_ago, newest_event_seconds_ago]
            properties: { name: { type: string }, heard_seconds_ago: { type: integer }, newest_event_seconds_ago: { type: integer } }
        anonymized: { type: boolean }
        has_clickhouse: { type: boolean }
        totals_trouble: { type: [string, "null"] }
        history_trouble: { type: [string, "null"] }
    Traffic:
      type: object
      required: [range, notice, estimated, requests, points, chart]
      properties:
        estimated: { type: boolean }
        range: { $ref: "#/components/schemas/Range" }
        notice: { type: [string, "null"] }
        requests: { type: integer }
        points:
          type: array
          items:
            type: object
            required: [time, requests, errors]
            properties: { time: { $ref: "#/components/schemas/Time" }, requests: { type: number }, errors: { type: number } }
        chart: { $ref: "#/components/schemas/Chart" }
    Page:
      type: object
      required: [total, rows]
      properties: { total: { type: integer }, rows: { $ref: "#/components/schemas/SignalsList" } }
    Rise:
      type: object
      required: [before_per_minute, now_per_minute]
      properties: { before_per_minute: { type: number }, now_per_minute: { type: number } }
    FingerprintRise:
      type: object
      required: [signals, path, rise]
      properties:
        signals: { $ref: "#/components/schemas/Signals" }
        path: { type: [string, "null"] }
        rise: { $ref: "#/components/schemas/Rise" }
    Changes:
      type: object
      required: [before_minutes, recent_minutes, gaps, new_total, new, fingerprints, errors, paths]
      properties:
        gaps:
          type: array
          items:
            type: object
            required: [from, to]
            properties: { from: { $ref: "#/components/schemas/Time" }, to: { $ref: "#/components/schemas/Time" } }
        before_minutes: { type: number }
        recent_minutes: { type: number }
        new_total: { type: integer }
        new: { $ref: "#/components/schemas/SignalsList" }
        fingerprints: { type: array, items: { $ref: "#/components/schemas/FingerprintRise" } }
        errors: { type: array, items: { $ref: "#/components/schemas/FingerprintRise" } }
        paths:
          type: array
          items:
            type: object
            required: [path, ja4, rise]
            properties: { path: { type: string }, ja4: { type: [string, "null"] }, rise: { $ref: "#/components/schemas/Rise" } }
    Part:
      type: object
      required: [value, requests, samples]
      properties: { value: { type: string }, requests: { type: number }, samples: { type: integer } }
    Network:
      type: object
      required: [value, requests, samples, name, hosting]
      properties:
        value: { type: string }
        requests: { type: number }
        samples: { type: integer }
        name: { type: [string, "null"] }
        hosting: { type: [boolean, "null"] }
    Found:
      type: object
      required: [kind, value, range, notice, requests, total, fingerprints, examples]
      properties:
        kind: { enum: [ja4, address, anonymized, network, host, path, path_start, text] }
        value: { type: string }
        range: { $ref: "#/components/schemas/Range" }
        notice: { type: [string, "null"] }
        requests: { type: number }
        total: { type: integer }
        fingerprints:
          type: array
          items:
            type: object
            required: [part, signals]
            properties: { part: { $ref: "#/components/schemas/Part" }, signals: { $ref: "#/components/schemas/MaybeSignals" } }
        examples:
          type: array
          items:
            type: object
            required: [key, event]
            properties: { key: { $ref: "#/components/schemas/Key" }, event: { $ref: "#/components/schemas/Event" } }
    Advice:
      type: object
      required: [who, reasons, cautions]
      properties:
        who: { enum: [browsers, unclear, automated, git, verified] }
        reasons: { type: array, items: { type: string } }
        cautions: { type: array, items: { type: string } }
    Suggestion:
      type: object
      required: [action, path, is_under_attack, paths, snippets, requests, browser_requests, hits_assets, rise]
      properties:
        hits_assets: { type: boolean }
        action: { $ref: "#/components/schemas/Action" }
        path: { type: [string, "null"] }
        is_under_attack: { type: boolean }
        paths: { type: array, items: { type: string } }
        snippets:
          type: array
          items:
            type: object
            required: [target, text, note]
            properties: { target: { type: string }, text: { type: string }, note: { type: string } }
        requests: { type: number }
        browser_requests: { type: [number, "null"] }
        rise: { oneOf: [{ $ref: "#/components/schemas/Rise" }, { type: "null" }] }
    Fingerprint:
      type: object
      required: [ja4, pieces, header_order, signals, places, range, notice, samples, requests, top, networks, sibling_total, siblings, advice, rule]
      properties:
        ja4: { $ref: "#/components/schemas/Key" }
        header_order: { type: array, items: { type: string } }
        networks: { type: array, items: { $ref: "#/components/schemas/Network" } }
        pieces:
          type: array
          items: { type: object, required: [text, meaning], properties: { text: { type: string }, meaning: { type: string } } }
        signals: { $ref: "#/components/schemas/MaybeSignals" }
        places: { type: object, additionalProperties: { $ref: "#/components/schemas/Share" } }
        range: { $ref: "#/components/schemas/Range" }
        notice: { type: [string, "null"] }
        samples: { type: integer }
        requests: { type: number }
        top: { type: object, additionalProperties: { type: array, items: { $ref: "#/components/schemas/Part" } } }
        sibling_total: { type: integer }
        siblings: { $ref: "#/components/schemas/SignalsList" }
        advice: { oneOf: [{ $ref: "#/components/schemas/Advice" }, { type: "null" }] }
        rule: { oneOf: [{ $ref: "#/components/schemas/Suggestion" }, { type: "null" }] }
    Version:
      type: object
      required: [version, who, when, why, changes, rules, observe_only, protect, block_ai_crawlers, allowed_ai_crawlers, model, shadow_model]
      properties:
        version: { type: integer }
        who: { type: string }
        verified_by: { $ref: "#/components/schemas/Proof" }
        when: { $ref: "#/components/schemas/Time" }
        why: { type: string }
        changes: { type: array, items: { type: string } }
        rules: { type: string }
        observe_only: { type: boolean }
        protect: { $ref: "#/components/schemas/ProtectSwitch" }
        block_ai_crawlers: { type: boolean }
        allowed_ai_crawlers: { type: array, items: { type: string } }
        model: { type: [string, "null"] }
        shadow_model: { type: [string, "null"] }
        browsers: { type: [string, "null"], description: "A file of browsers' handshakes" }
    History:
      type: array
      items:
        type: object
        required: [version, who, when, why, changes]
        properties:
          version: { type: integer }
          who: { type: string }
          verified_by: { $ref: "#/components/schemas/Proof" }
          when: { $ref: "#/components/schemas/Time" }
          why: { type: string }
          changes: { type: array, items: { type: string } }
    Change:
      type: object
      properties:
        base: { type: integer, description: "The version that it starts from. Needed with rules, allowed_ai_crawlers and rollback_to" }
        who: { type: string, description: It counts only with the shared admin token }
        why: { type: string }
        rollback_to: { type: integer }
        rules: { type: string }
        observe_only: { type: boolean }
        protect: { $ref: "#/components/schemas/ProtectSwitch" }
        block_ai_crawlers: { type: boolean }
        allowed_ai_crawlers: { type: array, items: { type: string } }
        model: { type: [string, "null"] }
        shadow_model: { type: [string, "null"] }
        browsers: { type: [string, "null"], description: "A file of browsers' handshakes" }
    Correction:
      type: object
      required: [subject, label]
      properties:
        subject: { type: string }
        label: { enum: [bot, human, null], description: Null takes it back }
        who: { type: string }
        verified_by: { $ref: "#/components/schemas/Proof" }
    Proof: { enum: [token, sign-on], description: "How the hub knows a name. Without it, the name is what the sender typed" }
    Role: { enum: [edge, viewer, editor, admin] }
    Standing:
      type: object
      required: [name, verified_by, role, anyone_may_read, anyone_may_write]
      properties:
        name: { type: [string, "null"] }
        verified_by: { oneOf: [{ $ref: "#/components/schemas/Proof" }, { type: "null" }] }
        role: { oneOf: [{ $ref: "#/components/schemas/Role" }, { type: "null" }] }
        anyone_may_read: { type: boolean }
        anyone_may_write: { type: boolean }
    TokenName: { type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$" }
    NewToken:
      type: object
      required: [name, role, token]
      properties:
        name: { $ref: "#/components/schemas/TokenName" }
        role: { $ref: "#/components/schemas/Role" }
        token: { type: string }
    Tokens: { type: array, items: { $ref: "#/components/schemas/Token" } }
    Token:
      type: object
      required: [name, role, created, revoked]
      properties:
        name: { $ref: "#/components/schemas/TokenName" }
        role: { $ref: "#/components/schemas/Role" }
        created: { $ref: "#/components/schemas/Act" }
        revoked: { oneOf: [{ $ref: "#/components/schemas/Act" }, { type: "null" }] }
    Act:
      type: object
      required: [who, when]
      properties:
        who: { type: [string, "null"], description: Null for the shared admin token }
        when: { $ref: "#/components/schemas/Time" }
    Control:
      type: object
      required: [version, observe_only, protect, edges, warnings, certificate]
      properties:
        certificate:
          type: [object, "null"]
          description: The worst of those that need an operator
          required: [text, usable, has_more]
          properties: { text: { type: string }, usable: { type: boolean }, has_more: { type: boolean } }
        protect: { $ref: "#/components/schemas/ProtectSwitch" }
        warnings:
          type: array
          items:
            type: object
            required: [text, edges]
            properties: { text: { type: string }, edges: { type: array, items: { type: string } } }
        version: { type: integer }
        observe_only: { type: boolean }
        edges:
          type: array
          items:
            type: object
            required: [name, running, trouble, heard_seconds_ago]
            properties:
              name: { type: string }
              running: { type: [integer, "null"] }
              trouble: { type: [string, "null"] }
              heard_seconds_ago: { type: integer }
    Draft:
      type: object
      required: [rules]
      properties:
        rules: { type: string }
        edit: { type: object, additionalProperties: true, description: "One of add, let_in, remove, log_only and expire_in" }
    Checked:
      type: object
      required: [text, mistakes, rules, added, removed]
      properties:
        added: { type: array, items: { type: string }, description: The names that the newest version lacks }
        removed: { type: array, items: { type: string }, description: The names that only the newest version has }
        text: { type: string }
        mistakes:
          type: array
          items:
            type: object
            required: [line, column, cause, help]
            properties:
              line: { type: integer }
              column: { type: integer }
              cause: { type: string }
              help: { type: string }
        rules:
          type: array
          items:
            type: object
            required: [name, action, log_only, expires_in_seconds, hit]
            properties:
              name: { type: string }
              action: { type: string }
              log_only: { type: boolean }
              expires_in_seconds: { type: [integer, "null"] }
              hit: { type: [object, "null"], required: [requests, human], properties: { requests: { type: number }, human: { type: number } } }
    Crawlers:
      type: object
      required: [has_robots, robots_trouble, crawlers]
      properties:
        has_robots: { type: boolean }
        robots_trouble: { type: [string, "null"] }
        crawlers:
          type: array
          items:
            type: object
            required: [name, requests, verified, impostors, blocked, forbidden, forbidden_path, has_address_list, refused_by]
            properties:
              name: { type: string }
              requests: { type: number }
              verified: { type: number }
              impostors: { type: number }
              blocked: { type: number }
              forbidden: { type: number }
              forbidden_path: { type: [string, "null"] }
              has_address_list: { type: boolean }
              refused_by: { type: [string, "null"], description: A rule that stops it whatever the switch says }
    ProtectSwitch:
      type: [string, "null"]
      enum: ["off", auto, always, null]
      description: With null, each edge keeps to its own --protect
    Protection:
      type: object
      required: [raids, groups, rules, edges, passes_are_shared, certificates]
      properties:
        raids: { type: array, items: { $ref: "#/components/schemas/Raid" }, description: "Those that are on, then the last that have ended" }
        groups: { type: array, items: { $ref: "#/components/schemas/PageGroup" }, description: The busiest of the last minute }
        rules:
          type: array
          description: Those that have set a challenge in the last hour. The loads are the whole origin's
          items:
            type: object
            required: [name, since, challenges, origin_before, origin_now]
            properties:
              name: { type: string }
              since: { type: string }
              challenges: { $ref: "#/components/schemas/Challenges" }
              origin_before: { $ref: "#/components/schemas/OriginLoad" }
              origin_now: { $ref: "#/components/schemas/OriginLoad" }
        edges:
          type: array
          items:
            type: object
            required: [name, mode, dry_run]
            properties:
              name: { type: string }
              mode: { type: string, enum: ["off", auto, always] }
              dry_run: { type: boolean }
              warnings: { type: array, items: { type: string }, description: The files that it refused and the rules that it passes over }
        passes_are_shared: { type: boolean, description: Whether all edges have the same secret }
        certificates:
          type: object
          required: [counts, most_urgent]
          properties:
            counts: { type: object, additionalProperties: { type: integer }, description: By state. A certificate counts once for each edge that has it }
            most_urgent: { type: array, items: { $ref: "#/components/schemas/Certificate" }, description: "Up to 50 of each edge, and 200 in all" }
    Certificate:
      type: object
      required: [name, other_names, file, state, expires, next_order, failures, trouble, edges]
      properties:
        name: { type: string }
        other_names: { type: integer }
        file: { type: [string, "null"], description: Null for one from ACME }
        state: { type: string, enum: [expired, missing, expiring, failing, valid] }
        expires: { type: [string, "null"] }
        next_order: { type: [string, "null"], description: Null for a file and while an order is due or under way }
        failures: { type: integer, description: Failed orders in a row }
        trouble: { type: [string, "null"] }
        edges: { type: array, items: { type: string } }
    Raid:
      type: object
      required: [host, since, ended, level, cause, reason, enforced, evidence, challenges, origin_before, origin_now, pages]
      properties:
        host: { type: string, description: "* for one that is spread over several hosts" }
        since: { type: string }
        ended: { type: [string, "null"] }
        level: { type: string, enum: [ration, check, proof, queue], description: "Once it has ended, the highest that it reached" }
        cause: { type: string, enum: [tools, strays, surge, strain] }
        reason: { type: string, description: The cause in words }
        enforced: { type: boolean, description: Whether every edge that sees it acts on it }
        evidence: { $ref: "#/components/schemas/Evidence" }
        challenges: { $ref: "#/components/schemas/Challenges" }
        origin_before: { oneOf: [{ $ref: "#/components/schemas/OriginLoad" }, { type: "null" }] }
        origin_now: { $ref: "#/components/schemas/OriginLoad" }
        pages: { type: array, items: { $ref: "#/components/schemas/PageGroup" }, description: Each edge's 30 most attacked }
    PageGroup:
      type: object
      required: [host, shape, spared, raided, throttled, evidence, challenges, origin_before, origin_now]
      properties:
        host: { type: string }
        shape: { type: string }
        spared: { type: boolean, description: Whether the origin answers it with something other than pages }
        raided: { type: boolean }
        throttled: { type: boolean, description: "Whether it is spared, but gets 429 for overloading the origin" }
        evidence: { $ref: "#/components/schemas/Evidence" }
        challenges: { $ref: "#/components/schemas/Challenges" }
        origin_before: { oneOf: [{ $ref: "#/components/schemas/OriginLoad" }, { type: "null" }] }
        origin_now: { $ref: "#/components/schemas/OriginLoad" }
    Evidence:
      type: object
      description: Of the last minute
      required: [newcomers, follow_ratio, abandoned, tool_pages, pages, usual_pages, rare_ratio]
      properties:
        newcomers: { type: integer, description: Page views by browsers that had not followed through before }
        follow_ratio: { type: [number, "null"], description: The share of those after which the beacon or an asset was fetched }
        abandoned: { type: integer, description: Challenges that were not passed }
        tool_pages: { type: integer, description: Programs' requests for different pages }
        pages: { type: integer, description: Browsers' requests for pages that reached the origin }
        usual_pages: { type: [number, "null"], description: As many at the busiest time in peace; null in the first hour }
        rare_ratio: { type: [number, "null"], description: The share of them that nobody else had lately asked for }
    Challenges:
      type: object
      description: Since the rule's first challenge or the start of the raid, or else in the last minute
      required: [set, passed, abandoned, mean_seconds_to_pass, queued, rationed, throttled]
      properties:
        set: { type: integer }
        passed: { type: integer }
        abandoned: { type: integer }
        mean_seconds_to_pass: { type: [number, "null"] }
        queued: { type: integer, description: Requests that were told to wait }
        rationed: { type: integer, description: Programs' requests for pages that were refused }
        throttled: { type: integer, description: Spared requests that were refused for overloading the origin }
    OriginLoad:
      type: object
      description: Over ten seconds
      required: [requests_per_second, mean_ms, error_ratio]
      properties:
        requests_per_second: { type: number, description: Without assets }
        mean_ms: { type: [number, "null"] }
        error_ratio: { type: [number, "null"] }
    Verdicts:
      type: object
      required: [requests, from_edges, solved_challenge, correction_total, corrections, scores, actions, shadows]
      properties:
        correction_total: { type: integer }
        requests: { type: number }
        from_edges: { type: number }
        solved_challenge: { type: number }
        corrections: { type: array, items: { $ref: "#/components/schemas/Correction" } }
        scores:
          type: array
          items:
            type: object
            required: [from, to, requests]
            properties:
              from: { type: integer }
              to: { type: integer }
              requests: { type: number }
        actions:
          type: array
          items:
            type: object
            required: [rule, action, withheld, requests, human]
            properties:
              rule: { type: string }
              action: { type: string }
              withheld: { type: boolean }
              requests: { type: number }
              human: { type: number }
        shadows:
          type: array
          items:
            type: object
            required: [name, scored, stricter, milder, examples]
            properties:
              name: { type: string }
              scored: { type: number }
              stricter: { type: number }
              milder: { type: number }
              examples:
                type: array
                items:
                  type: object
                  required: [ja4, ip, path, live, shadow]
                  properties:
                    ja4: { $ref: "#/components/schemas/Key" }
                    ip: { type: [string, "null"] }
                    path: { type: [string, "null"] }
                    live: { type: [integer, "null"] }
                    shadow: { type: integer }
