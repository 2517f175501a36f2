openapi: 3.1.0
info:
  title: millrace
  version: 0.1.0
  description: |
    The ingest port takes events. The admin port serves the operator's commands and the console.

    The admin port has no password. It answers 403 unless `Host` is `localhost`, a loopback address or the host in
    `admin.listen`, with any port, and it refuses requests that a browser sends from another site. Its POST routes
    take only `application/json`, up to 4 MiB. An unknown parameter is a 400.

    Times are milliseconds since the epoch, and counters run from the instance's start. Rows, columns and values
    spell a backslash and bytes outside printable ASCII as `\xNN`.
servers:
  - {url: "http://127.0.0.1:5142", description: Admin}
paths:
  /:
    servers:
      - {url: "http://127.0.0.1:5140", description: Ingest}
    post:
      operationId: ingest
      summary: Send events, on this or any other path
      description: A request is taken whole or not at all. Only a 422 says otherwise. Send it again after a 408, 429, 503, 504 or a broken connection.
      security: [{}, {bearer: []}]
      parameters:
        - name: Idempotency-Key
          in: header
          description: The same key with the same body adds nothing on this instance, for an hour or 100,000 keys.
          schema: {type: string}
        - {name: Content-Encoding, in: header, schema: {enum: [gzip, zstd, identity]}}
      requestBody:
        description: The source's handler decides how it is read. Of Content-Type only the charset matters.
        content:
          application/json:
            schema:
              type: array
              items:
                type: object
                properties:
                  headers: {$ref: "#/components/schemas/Headers"}
                  body: {type: string}
          text/plain: {schema: {type: string, description: "For the lines handler: an event a line"}}
          application/octet-stream: {schema: {description: "For the blob handler: one event"}}
      responses:
        "200":
          description: "Taken: fsynced in the spool, or under `ack: hbase` written"
          content: {application/json: {schema: {$ref: "#/components/schemas/Taken"}}}
        "400": {$ref: "#/components/responses/Error", description: Malformed; a retry cannot help}
        "401": {$ref: "#/components/responses/Error", description: No valid bearer token}
        "408": {$ref: "#/components/responses/Error", description: The body came too slowly; send it again}
        "413": {$ref: "#/components/responses/Error", description: Too large; split it}
        "415": {$ref: "#/components/responses/Error", description: Unknown charset or Content-Encoding}
        "422":
          description: "Under `ack: hbase`, its dead letters could not be put in their table. The other events are written"
          content:
            application/json:
              schema:
                type: object
                required: [error, written, notWritten, rejected]
                properties:
                  error: {type: string}
                  written: {type: array, description: Indices of events, items: {type: integer}}
                  notWritten: {type: array, items: {type: integer}}
                  received: {type: integer}
                  accepted: {type: integer}
                  filtered: {type: integer}
                  skipped: {type: integer}
                  deadLettered: {type: integer}
                  repeated: {type: boolean}
                  rejected: {$ref: "#/components/schemas/Taken/properties/rejected"}
        "429":
          description: The sender is over its rate. Nothing was taken; send it again
          headers: {Retry-After: {schema: {type: integer}}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
        "503":
          description: Nothing was taken; send it again
          headers: {Retry-After: {schema: {type: integer}}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
        "504": {$ref: "#/components/responses/Error", description: HBase did not confirm in time; resend with the same key}
  /api/status:
    get:
      operationId: status
      summary: The ledger, each stage's counters, the spool and the configuration in force
      responses:
        "200":
          description: Rates are the difference between two of these
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        "403": {$ref: "#/components/responses/Error", description: "A foreign Host or Origin, as on every admin route"}
  /api/config:
    get:
      operationId: config
      summary: The configuration's text, with variables unexpanded and passwords hidden
      responses:
        "200":
          description: The configuration in force
          content:
            application/json:
              schema:
                type: object
                required: [name, hash, text, files]
                properties:
                  name: {type: string}
                  hash: {type: string}
                  text: {type: string}
                  files: {$ref: "#/components/schemas/Files"}
                  hidden:
                    description: The secrets that read `(hidden)`. A file that still says so in such a place is refused
                    type: array
                    items:
                      type: object
                      required: [file, line, key]
                      properties: {file: {type: string}, line: {type: integer}, key: {type: string}}
  /api/playground:
    post:
      operationId: playground
      summary: Explain a request under an edited copy of the configuration
      description: >
        Changes nothing in the instance, and reads no file or environment variable. A variable takes its value from
        `variables`, else its fallback, else its own name; an option that cannot take that name takes its default.
        With neither `request` nor `events`, the configuration is only checked and tested.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                config: {type: string, description: "The edited text. Default: the running one"}
                files: {$ref: "#/components/schemas/Files"}
                variables: {type: object, additionalProperties: {type: string}}
                source: {type: string, description: "Default: the only one"}
                request:
                  type: object
                  properties:
                    body: {type: string}
                    body_base64: {type: string}
                    contentType: {type: string}
                    query: {type: string}
                events:
                  description: In place of `request`, events as a tap or a dead letter gives them, or as the `json` handler takes them
                  type: array
                  items: {$ref: "#/components/schemas/Event"}
                startAt: {type: string, description: "The name of the interceptor where `events` enter. Default: the first"}
                makeTest: {type: boolean, description: Also write a test for the first of `events`}
      responses:
        "200":
          description: What was found, also for a bad configuration or input
          content:
            application/json:
              schema:
                type: object
                required: [isValid, problems, tests, error, received, events]
                properties:
                  isValid: {type: boolean, description: Whether the configuration compiles}
                  wouldReload: {type: boolean, description: "Whether it also passes its tests, and fits this instance's flags and backlog"}
                  sources:
                    description: Those of the edited configuration
                    type: array
                    items:
                      type: object
                      required: [name, interceptors]
                      properties: {name: {type: string}, interceptors: {type: array, items: {type: string}}}
                  newTest:
                    type: object
                    required: [yaml, config]
                    properties:
                      yaml: {type: string, description: "`tests:` with the one entry"}
                      config: {type: [string, "null"], description: "The edited text with the entry, if its `tests:` can take one"}
                  problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
                  tests: {type: array, items: {$ref: "#/components/schemas/Verdict"}}
                  error: {type: [string, "null"], description: Why the input could not be tried}
                  received: {type: integer}
                  events: {type: array, description: The first 100, items: {$ref: "#/components/schemas/Story"}}
        "400": {$ref: "#/components/responses/Error"}
        "413": {$ref: "#/components/responses/Error"}
        "415": {$ref: "#/components/responses/Error"}
  /api/tap:
    get:
      operationId: tap
      summary: A stream of sampled live events
      description: >
        A JSON object a line, and an empty line each second. It ends at `limit` or when the instance stops. Events are
        seen before they are stored, so those of a request that is then refused may show too.
      parameters:
        - {name: stage, in: query, description: "`handler`, an interceptor's name or a whole stage. Default: each source's last", schema: {type: string}}
        - {name: source, in: query, schema: {type: string}}
        - {$ref: "#/components/parameters/contains"}
        - {name: header, in: query, description: "`NAME` or `NAME=VALUE`", schema: {type: string}}
        - {name: outcome, in: query, description: Drops and failures are those at or before the stage, schema: {enum: [passed, dropped, failed], default: passed}}
        - {name: rate, in: query, description: The most events in a second, schema: {type: integer, minimum: 1, maximum: 1000, default: 10}}
        - {name: limit, in: query, schema: {type: integer}}
      responses:
        "200":
          description: Each line is a sample
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Sample"}}}
        "400": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error", description: Eight taps are open}
  /api/dead-letters:
    parameters: &filter
      - {$ref: "#/components/parameters/id"}
      - {$ref: "#/components/parameters/group"}
      - {$ref: "#/components/parameters/stage"}
      - {$ref: "#/components/parameters/reason"}
      - {$ref: "#/components/parameters/contains"}
      - {$ref: "#/components/parameters/since"}
      - {$ref: "#/components/parameters/until"}
      - {$ref: "#/components/parameters/upTo"}
      - {$ref: "#/components/parameters/onDisk"}
    get:
      operationId: listDeadLetters
      summary: A page of dead letters, oldest first
      parameters:
        - {name: offset, in: query, schema: {type: integer, default: 0}}
        - {name: limit, in: query, description: A page also ends after 2 MiB, schema: {type: integer, maximum: 1000, default: 100}}
      responses:
        "200":
          description: The page
          content:
            application/json:
              schema:
                type: object
                required: [letters, next]
                properties:
                  letters: {type: array, items: {$ref: "#/components/schemas/Letter"}}
                  next: {type: [integer, "null"], description: The next page's offset}
        "400": {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error", description: The letters' table cannot be used}
  /api/dead-letters/export:
    parameters: *filter
    get:
      operationId: exportDeadLetters
      summary: Any number of dead letters as a stream, oldest first
      parameters:
        - {name: offset, in: query, schema: {type: integer, default: 0}}
        - {name: limit, in: query, schema: {type: integer}}
      responses:
        "200":
          description: Each line is a letter. If the disk or HBase fails, the last is an error
          content:
            application/x-ndjson:
              schema: {anyOf: [{$ref: "#/components/schemas/Letter"}, {$ref: "#/components/schemas/Error"}]}
        "400": {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error", description: The letters' table cannot be used}
  /api/dead-letters/groups:
    parameters: *filter
    get:
      operationId: groupDeadLetters
      summary: Dead letters counted by stage and reason
      responses:
        "200":
          description: The groups
          content: {application/json: {schema: {$ref: "#/components/schemas/Groups"}}}
        "400": {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error", description: The letters' table cannot be used}
  /api/dead-letters/{id}:
    get:
      operationId: showDeadLetter
      summary: One dead letter
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The letter
          content: {application/json: {schema: {$ref: "#/components/schemas/Letter"}}}
        "400": {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error", description: The letters' table cannot be used}
        "404": {$ref: "#/components/responses/Error"}
  /api/dead-letters/replay:
    post:
      operationId: replayDeadLetters
      summary: Send dead letters on from the stage that failed, under the configuration in force
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                filter: {$ref: "#/components/schemas/Filter"}
                dryRun: {type: boolean, default: false}
                fromStart: {type: boolean, default: false, description: A source's letters pass all of its interceptors}
                includeForeign: &foreign {type: boolean, default: false, description: "In a table, also the letters of instances that write to none of this one's tables"}
      responses:
        "200":
          description: What became of the letters, or would, as far as is known before HBase is asked
          content:
            application/json:
              schema:
                type: object
                required: [queued, dropped, failedAgain, kept, claimed, interruption, upTo]
                properties:
                  upTo: {$ref: "#/components/schemas/Cutoff"}
                  queued: {type: integer, description: On their way to HBase}
                  dropped: {type: integer, description: Dropped or skipped on purpose}
                  failedAgain: {$ref: "#/components/schemas/Groups", description: By their new stage and reason}
                  kept: {$ref: "#/components/schemas/Groups", description: "Left as they were; each reason says why"}
                  claimed: {type: integer, description: "Left to another replay, which has claimed them in the table"}
                  interruption: {type: [string, "null"], description: "Why it ended early; the other letters remain"}
        "400": {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error", description: The letters' table cannot be used}
        "409": {$ref: "#/components/responses/Error", description: Another replay or purge is under way}
        "415": {$ref: "#/components/responses/Error"}
  /api/dead-letters/purge:
    post:
      operationId: purgeDeadLetters
      summary: Delete dead letters for good
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                filter: {$ref: "#/components/schemas/Filter"}
                all: {type: boolean, default: false, description: Required if the filter is empty}
                includeForeign: *foreign
                dryRun: {type: boolean, default: false}
      responses:
        "200":
          description: How many went, or would
          content:
            application/json:
              schema:
                type: object
                required: [purged, foreign, upTo]
                properties:
                  purged: {type: integer}
                  foreign: {type: integer, description: Left alone for want of `includeForeign`}
                  upTo: {$ref: "#/components/schemas/Cutoff"}
        "400": {$ref: "#/components/responses/Error"}
        "503": {$ref: "#/components/responses/Error", description: The letters' table cannot be used}
        "409": {$ref: "#/components/responses/Error", description: Another replay or purge is under way}
        "415": {$ref: "#/components/responses/Error"}
  /api/sinks/{name}/pause:
    parameters: [{$ref: "#/components/parameters/sink"}]
    post:
      operationId: pauseSink
      summary: Keep a sink's events in the spool, also across restarts. Answers when no write is under way
      requestBody: &empty
        required: true
        content: {application/json: {schema: {type: object, properties: {}}}}
      responses: &sinkState
        "200":
          description: The sink as it is now
          content:
            application/json:
              schema:
                type: object
                required: [name, paused, pending]
                properties: {name: {type: string}, paused: {type: boolean}, pending: {type: integer}}
        "404": {$ref: "#/components/responses/Error"}
        "415": {$ref: "#/components/responses/Error"}
  /api/sinks/{name}/resume:
    parameters: [{$ref: "#/components/parameters/sink"}]
    post:
      operationId: resumeSink
      summary: Let a paused sink write again
      requestBody: *empty
      responses: *sinkState
  /api/spool:
    get:
      operationId: listSpool
      summary: Each sink's pending events, counted
      responses:
        "200":
          description: The counts
          content:
            application/json:
              schema:
                type: object
                required: [sinks, deadLetters, bytes]
                properties:
                  deadLetters: {type: integer, description: Those in the data directory}
                  bytes: {type: integer}
                  sinks:
                    type: array
                    items:
                      type: object
                      required: [name, pending, waiting, oldestAt, paused]
                      properties:
                        name: {type: string}
                        pending: {type: integer}
                        waiting: {type: integer, description: Pending events that wait for their table or region}
                        oldestAt: {type: [integer, "null"], description: When the oldest entered the spool}
                        paused: {type: boolean}
  /api/spool/export:
    get:
      operationId: exportSpool
      summary: The pending events as a stream, sink by sink
      parameters:
        - {name: sink, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer}}
      responses:
        "200":
          description: Each line is an event. If the disk fails, the last is an error
          content:
            application/x-ndjson:
              schema:
                anyOf:
                  - type: object
                    required: [sink, id, acceptedAt, event]
                    properties:
                      sink: {type: string}
                      id: {type: string, description: "As `%{id()}` gives it"}
                      acceptedAt: {type: integer}
                      event: {$ref: "#/components/schemas/Event"}
                  - {$ref: "#/components/schemas/Error"}
        "400": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
  /api/tables:
    get:
      operationId: tables
      summary: The tables whose rows can be read
      responses:
        "200":
          description: Their names
          content:
            application/json:
              schema:
                type: object
                required: [tables, sinks]
                properties:
                  tables: {type: array, items: {type: string}, description: "Those of the embedded store, sorted"}
                  sinks:
                    type: array
                    description: For each sink on a real HBase, its table and those that events have chosen in this run
                    items:
                      type: object
                      required: [sink, tables]
                      properties: {sink: {type: string}, tables: {type: array, items: {type: string}}}
  /api/tables/{table}/rows:
    get:
      operationId: rows
      summary: A page of a table's rows, in HBase's order
      parameters:
        - {name: table, in: path, required: true, schema: {type: string}}
        - {name: from, in: query, description: The first row key, schema: {type: string}}
        - {name: prefix, in: query, description: What the row keys begin with, schema: {type: string}}
        - {name: sink, in: query, description: Read HBase through this sink instead of the embedded store, schema: {type: string}}
        - {name: limit, in: query, description: A page also ends after 2 MiB, schema: {type: integer, maximum: 1000, default: 100}}
      responses:
        "200":
          description: The page
          content:
            application/json:
              schema:
                type: object
                required: [rows, next]
                properties:
                  next: {type: [string, "null"], description: The next page's `from`}
                  rows:
                    type: array
                    items:
                      type: object
                      required: [row, cells]
                      properties:
                        row: {type: string}
                        isCut: {type: boolean, description: The row has more cells than the 2 MiB that are shown}
                        cells:
                          type: array
                          items:
                            type: object
                            required: [column, timestamp, value, isCut]
                            properties:
                              column: {type: string}
                              timestamp: {type: integer}
                              value: {type: string}
                              typed: {$ref: "#/components/schemas/Typed"}
                              isCut: {type: boolean, description: Only the first 64 KiB of the column or value are shown}
        "400": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "502": {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: Needed if the source has a `bearerTokenFile`}
  parameters:
    id: {name: id, in: query, description: Letters' ids with commas between them, schema: {type: string}}
    group: {name: group, in: query, description: A group's id, schema: {type: string}}
    stage: {name: stage, in: query, description: "A stage, or its first or last parts", schema: {type: string}}
    reason: {name: reason, in: query, description: Text in the reason, schema: {type: string}}
    contains: {name: contains, in: query, description: Text in the body or in a header's value, schema: {type: string}}
    since: {name: since, in: query, description: "Accepted at or after this RFC 3339 time, or age such as 15m", schema: {type: string}}
    until: {name: until, in: query, description: Accepted before this time or age, schema: {type: string}}
    onDisk: {name: onDisk, in: query, description: "Those that have yet to reach `deadLetters.table`, in place of those in it", schema: {type: boolean}}
    sink: {name: name, in: path, required: true, description: A sink's name, schema: {type: string}}
    upTo: {name: upTo, in: query, schema: {$ref: "#/components/schemas/Cutoff"}}
  responses:
    Error:
      description: The request was refused
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error: {type: string}
        index: {type: integer, description: The event at fault in a malformed request}
        position:
          type: object
          properties: {line: {type: integer}, column: {type: integer}, offset: {type: integer}}
    Headers: {type: object, additionalProperties: {type: string}}
    Files:
      description: Other files of the configuration, such as morphlines, by the paths that it uses
      type: object
      additionalProperties: {type: string}
    Event:
      type: object
      properties:
        headers: {$ref: "#/components/schemas/Headers"}
        body: {type: string}
        body_base64: {type: string, description: In place of a body that is not UTF-8}
        body_charset: {type: string, description: "The charset that the body's bytes came in, unless that is UTF-8"}
    Typed:
      description: A cell's value, read as the type that the serializer gives its column
      type: object
      required: [type, value]
      properties: {type: {type: string}, value: {type: string}}
    Taken:
      type: object
      required: [received, accepted, filtered, skipped, deadLettered, rejected]
      properties:
        received: {type: integer}
        accepted: {type: integer}
        filtered: {type: integer}
        skipped: {type: integer}
        deadLettered: {type: integer}
        repeated: {type: boolean, description: The Idempotency-Key was known and nothing was added}
        rejected:
          description: Events already known to be dead letters. They are kept, so do not send them again
          type: array
          items:
            type: object
            required: [index, stage, reason]
            properties: {index: {type: integer}, stage: {type: string}, reason: {type: string}}
    SourceCounts:
      description: "`received` is the sum of the others"
      type: object
      required: [received, accepted, filtered, skipped, deadLettered]
      properties:
        received: {type: integer}
        accepted: {type: integer}
        filtered: {type: integer}
        skipped: {type: integer}
        deadLettered: {type: integer}
    SinkCounts:
      description: An event counts once for each of its sinks. `queued` includes replayed letters
      type: object
      required: [queued, written, skipped, deadLettered, lost]
      properties:
        queued: {type: integer}
        written: {type: integer}
        skipped: {type: integer}
        deadLettered: {type: integer}
        lost: {type: integer}
    Status:
      type: object
      required: [version, phase, now, startedAt, dataDir, config, ledger, spool, sources, sinks]
      properties:
        version: {type: string}
        phase: {enum: [ready, leaving, stopping]}
        now: {type: integer}
        startedAt: {type: integer}
        dataDir: {type: string}
        config:
          type: object
          required: [name, hash, appliedAt, warnings, reloadFailure]
          properties:
            name: {type: string}
            hash: {type: string}
            appliedAt: {type: integer}
            warnings: {type: array, items: {type: string}}
            reloadFailure: {type: [string, "null"], description: Why the newest configuration is not in force}
            needingRestart: {type: array, description: Its settings that wait for a restart, items: {type: string}}
        ledger:
          type: object
          required: [sources, sinks, carriedOver, pending, unaccounted]
          properties:
            sources: {$ref: "#/components/schemas/SourceCounts"}
            sinks: {$ref: "#/components/schemas/SinkCounts"}
            carriedOver: {type: integer, description: Pending when the instance started}
            pending: {type: integer}
            unaccounted: {type: integer, description: "0 when the ledger balances. Under load, a batch can be between two counters"}
        spool:
          type: object
          required: [bytes, limitBytes, pending, deadLetters, deadLetterBytes, deadLetterLimitBytes, droppedDeadLetters, damage]
          properties:
            bytes: {type: integer}
            limitBytes: {type: integer}
            pending: {type: integer, description: For sinks and on their way to the dead letters or their table}
            deadLetters: {type: integer, description: On disk and in the table}
            deadLetterTable:
              type: [object, "null"]
              required: [name, hbase, letters, hasMore, waiting, lastTrouble]
              properties:
                name: {type: string}
                hbase: {type: string}
                letters: {type: integer, description: "As last counted, with those that this instance has added since"}
                hasMore: {type: boolean, description: The count stopped before the table's end}
                waiting: {type: integer, description: Letters on this instance's disk}
                lastTrouble: {$ref: "#/components/schemas/Trouble"}
            deadLettersFull: {type: boolean, description: "A letter has found no room, and none has gone since"}
            whenLettersFull: {enum: [refuse, dropOldest]}
            deadLetterBytes: {type: integer}
            deadLetterLimitBytes: {type: integer}
            droppedDeadLetters: {type: integer}
            damage: {type: integer, description: Damaged places found in the spool's files}
        strandedVolumes:
          type: array
          description: The volumes of the instance's StatefulSet that have no pod, and may hold events
          items:
            type: object
            required: [claim, contents]
            properties:
              claim: {type: string}
              contents:
                type: [object, "null"]
                description: Null if the volume's pod did not get to tell
                properties:
                  pending: {type: integer}
                  deadLetters: {type: integer}
        sources:
          type: array
          items:
            type: object
            required: [name, type, ack, requests, refusedRequests, bytes, events, interceptors, sinks]
            properties:
              name: {type: string}
              type: {type: string}
              ack: {enum: [disk, hbase]}
              requests: {type: integer}
              refusedRequests: {type: integer}
              bytes: {type: integer}
              events: {$ref: "#/components/schemas/SourceCounts"}
              dropped: {type: integer, description: Events that it could neither take nor hold back}
              lastTrouble: {$ref: "#/components/schemas/Trouble"}
              sinks: {type: array, description: Those that its selector can choose, items: {type: string}}
              interceptors:
                type: array
                items:
                  type: object
                  required: [name, type, stage, passed, dropped, failed, seconds]
                  properties:
                    name: {type: string}
                    type: {type: string}
                    stage: {type: string}
                    passed: {type: integer}
                    dropped: {type: integer}
                    failed: {type: integer}
                    seconds: {type: number, description: Time spent in it}
        sinks:
          type: array
          items:
            type: object
            required: [name, type, hbase, table, events, pending, waiting, oldestPendingSeconds, lastTrouble]
            properties:
              name: {type: string}
              type: {type: string}
              hbase: {type: [string, "null"], description: "`embedded`, or an address such as thrift://hbase:9090"}
              table: {type: [string, "null"]}
              destinations: {type: array, description: The addresses with those of `failover` and `balance`, items: {type: string}}
              serializer: {type: [string, "null"], description: Its type}
              events: {$ref: "#/components/schemas/SinkCounts"}
              pending: {type: integer}
              waiting: {type: integer, description: Pending events that wait for their table or region}
              oldestPendingSeconds: {type: number}
              paused: {type: boolean}
              lastTrouble: {$ref: "#/components/schemas/Trouble"}
    Trouble:
      type: [object, "null"]
      required: [message, at, isOngoing]
      properties: {message: {type: string}, at: {type: integer}, isOngoing: {type: boolean}}
    Problem:
      type: object
      required: [severity, file, line, key, message]
      properties:
        severity: {enum: [error, warning, notice]}
        file: {type: string}
        line: {type: [integer, "null"]}
        key: {type: string}
        message: {type: string}
    Verdict:
      type: object
      required: [name, passed, differences]
      properties:
        name: {type: string}
        passed: {type: boolean}
        differences:
          type: array
          items:
            type: object
            required: [subject, expected, actual]
            properties: {subject: {type: string}, expected: {type: string}, actual: {type: string}}
    Story:
      description: One event's way, as `millrace explain --json` prints it
      type: object
      required: [event, steps, cells]
      properties:
        event:
          description: As it left the interceptors, or null if it did not
          anyOf: [{$ref: "#/components/schemas/Event"}, {type: "null"}]
        error: {type: string, description: "The stage and reason, if it would be a dead letter"}
        steps:
          type: array
          items:
            description: What one stage changed. The handler's step sets the whole event
            type: object
            required: [stage, outcome]
            properties:
              stage: {type: string}
              outcome: {enum: [passed, dropped, skipped, failed]}
              reason: {type: string}
              set: {$ref: "#/components/schemas/Headers"}
              removed: {type: array, items: {type: string}}
              body: {type: string}
              body_base64: {type: string}
              body_charset: {type: string}
              sinks: {type: array, description: Those that the selector chose, items: {type: string}}
        cells:
          type: array
          items:
            type: object
            required: [sink, table, row, column, value]
            properties:
              sink: {type: string}
              table: {type: string}
              row: {type: string}
              column: {type: string}
              value: {type: string}
              typed: {$ref: "#/components/schemas/Typed"}
        counters:
          description: Cells that the event adds to
          type: array
          items:
            type: object
            required: [sink, table, row, column, by]
            properties: {sink: {type: string}, table: {type: string}, row: {type: string}, column: {type: string}, by: {type: integer}}
    Sample:
      type: object
      required: [at, source, stage, outcome, event, isCut]
      properties:
        at: {type: integer}
        source: {type: string}
        stage: {type: string}
        outcome: {enum: [passed, dropped, failed]}
        reason: {type: string}
        event: {$ref: "#/components/schemas/Event"}
        isCut: {type: boolean, description: The event is over 64 KiB and is shown in part}
    Letter:
      type: object
      required: [id, acceptedAt, stage, reason, event]
      properties:
        id: {type: string}
        acceptedAt: {type: integer}
        stage:
          description: "`sources.S.handler`, `sources.S.interceptors.NAME`, `sources.S.selector`, `sinks.K.serializer` or `sinks.K.hbase`"
          type: string
        reason: {type: string}
        event: {$ref: "#/components/schemas/Event", description: As it reached that stage}
    Filter:
      description: As the query parameters of these names. A letter must meet every condition
      type: object
      properties:
        id: {type: string}
        group: {type: string}
        stage: {type: string}
        reason: {type: string}
        contains: {type: string}
        since: {type: string}
        until: {type: string}
        onDisk: {type: boolean}
        upTo: {$ref: "#/components/schemas/Cutoff"}
    Cutoff:
      description: Stands for the letters that were there for one call. In a filter it leaves out all later ones, until the instance restarts. One for a table holds on every instance
      type: string
    Groups:
      type: object
      required: [total, groups]
      properties:
        total: {type: integer}
        groups:
          description: The largest first, and at most 1,000
          type: array
          items:
            type: object
            required: [id, stage, reason, count, firstAt, lastAt, example]
            properties:
              id: {type: string}
              stage: {type: string}
              reason: {type: string}
              count: {type: integer}
              firstAt: {type: integer}
              lastAt: {type: integer}
              example: {type: string, description: A letter's id}
