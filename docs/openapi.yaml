openapi: 3.0.3
info:
  title: ledger
  version: "1"
  description: |
    Every document below is JSON, or msgpack with the same fields when Content-Type (for requests) or
    Accept (for responses) is application/msgpack. In JSON, values that it cannot hold are marked, as
    docs/reference/api.md describes; that includes an id that is not UTF-8.
security:
  - token: []
paths:
  /healthz:
    get:
      summary: The process answers
      security: []
      responses:
        "200": { $ref: "#/components/responses/Health" }
        default: { $ref: "#/components/responses/Failure" }
  /readyz:
    get:
      summary: The views have caught up with the log as it was at the start, and an embedded ledger's disk takes writes
      security: []
      responses:
        "200": { $ref: "#/components/responses/Health" }
        default: { $ref: "#/components/responses/Failure" }
  /metrics:
    get:
      summary: Prometheus metrics
      responses:
        "200":
          description: The text format
          content: { text/plain: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/jids:
    post:
      summary: Allocate JIDs
      parameters:
        - { name: count, in: query, schema: { type: integer, minimum: 1, maximum: 10000, default: 1 } }
      responses:
        "200":
          description: New JIDs, in increasing order
          content:
            application/json:
              schema:
                type: object
                required: [jids]
                additionalProperties: false
                properties:
                  jids: { type: array, items: { type: string, pattern: "^[0-9]{20}$" } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/events:
    post:
      summary: Append one record
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Record" } } }
      responses:
        "200":
          description: The record is in the log
          content: { application/json: { schema: { $ref: "#/components/schemas/Receipt" } } }
        default: { $ref: "#/components/responses/Failure" }
    get:
      summary: List events in order, up to where the log ended at the first page
      description: A page may be short, or even empty, and still have a next.
      parameters:
        - { name: jid, in: query, schema: { type: string } }
        - { name: minion, in: query, description: Only this minion's returns, schema: { type: string } }
        - { name: user, in: query, description: Only this user's jobs and erasures, schema: { type: string } }
        - { name: kind, in: query, description: Any of these, schema: { type: array, items: { $ref: "#/components/schemas/Kind" } } }
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - { name: after, in: query, description: Start after this sequence, schema: { type: integer, minimum: 0 } }
        - { name: through, in: query, description: End at this sequence, schema: { type: integer, minimum: 0 } }
        - { name: follow, in: query, description: "Always give a next, whose page waits up to 10 s for an event", schema: { type: boolean } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": { $ref: "#/components/responses/Events" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/events/batch:
    post:
      summary: Append records in order
      description: Not atomic. A record that is refused has an error in its receipt and stops no other.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [records]
              properties:
                records: { type: array, maxItems: 1000, items: { $ref: "#/components/schemas/Record" } }
      responses:
        "200":
          description: A receipt for each record
          content:
            application/json:
              schema:
                type: object
                required: [receipts]
                additionalProperties: false
                properties:
                  receipts: { type: array, items: { $ref: "#/components/schemas/Receipt" } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/views/rebuild:
    post:
      summary: Throw the views away, and answer when the log is folded again
      responses:
        "200":
          description: How far the new views are
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Views" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/jobs:
    get:
      summary: List jobs by their time, newest first
      parameters:
        - $ref: "#/components/parameters/fun"
        - { name: tgt, in: query, description: A glob over the target's text, schema: { type: string } }
        - { name: user, in: query, schema: { type: string } }
        - { name: source, in: query, schema: { type: string, enum: [salt, ansible] } }
        - { name: minion, in: query, description: "One that was expected or returned, by its id or a glob. status then goes by how the job went there.", schema: { type: string } }
        - { name: service, in: query, description: One that ran on a minion of the job at its time, schema: { type: string } }
        - { name: status, in: query, description: "Any of these. changed and drifted select the jobs in which a minion has that verdict.", schema: { type: array, items: { type: string, enum: [running, failed, incomplete, ok, changed, drifted] } } }
        - { name: metadata, in: query, description: "All of these: key=value, or a key", schema: { type: array, items: { type: string } } }
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/all"
        - $ref: "#/components/parameters/at"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of jobs
          content:
            application/json:
              schema:
                type: object
                required: [items]
                additionalProperties: false
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Job" } }
                  next: { $ref: "#/components/schemas/Cursor" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/jobs/{jid}:
    get:
      summary: One job, with what each minion returned
      parameters:
        - $ref: "#/components/parameters/jid"
        - { name: minion, in: query, description: Only these ids or globs, schema: { type: array, items: { type: string } } }
        - $ref: "#/components/parameters/verdict"
        - $ref: "#/components/parameters/max_results"
        - $ref: "#/components/parameters/at"
      responses:
        "200": { $ref: "#/components/responses/Job" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/jobs/{jid}/wait:
    get:
      summary: Wait until no minion is pending
      description: 200 if the job is complete, 202 if time ran out, 404 if by then the job has not appeared.
      parameters:
        - $ref: "#/components/parameters/jid"
        - { name: timeout, in: query, description: Up to 5m, schema: { type: string, default: 30s } }
        - $ref: "#/components/parameters/verdict"
        - $ref: "#/components/parameters/max_results"
      responses:
        "200": { $ref: "#/components/responses/Job" }
        "202": { $ref: "#/components/responses/Job" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/jobs/{jid}/summary:
    get:
      summary: One item of /v1/jobs
      parameters:
        - $ref: "#/components/parameters/jid"
      responses:
        "200": { $ref: "#/components/responses/Job" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/jobs/{jid}/outcomes:
    get:
      summary: A job with its minions grouped by outcome, without their results
      description: Without at it comes from the views, so it is quick however large the results are. Fetch one from /v1/events/{seq}.
      parameters:
        - $ref: "#/components/parameters/jid"
        - { name: minion, in: query, description: Only this minion, schema: { type: string } }
        - { name: like, in: query, description: Only minions whose ids match this glob, schema: { type: string } }
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: The job, with arg and groups
          content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/trend:
    get:
      summary: Jobs and verdicts over time, by when each job began, without look-ups
      parameters:
        - { name: since, in: query, description: "The first period starts at this minute (default a day before until)", schema: { $ref: "#/components/schemas/When" } }
        - { name: until, in: query, description: "The last period holds this time (default now)", schema: { $ref: "#/components/schemas/When" } }
        - { name: step, in: query, description: "The length of each of at most 1,000 periods, in whole minutes", schema: { type: string, default: 1h } }
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: All periods, oldest first
          content:
            application/json:
              schema:
                type: object
                required: [items]
                additionalProperties: false
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [start, jobs, verdicts]
                      additionalProperties: false
                      properties:
                        start: { $ref: "#/components/schemas/Time" }
                        jobs: { type: object, additionalProperties: { type: integer }, description: By status }
                        verdicts: { type: object, additionalProperties: { type: integer }, description: Their minions by verdict }
        default: { $ref: "#/components/responses/Failure" }
  /v1/events/{seq}:
    get:
      summary: One event
      parameters:
        - { name: seq, in: path, required: true, schema: { type: integer } }
      responses:
        "200":
          description: Done
          content: { application/json: { schema: { $ref: "#/components/schemas/Event" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/close-old-jobs:
    post:
      summary: After an import, declare the pending minions of old jobs missing
      description: A job is old if its last event occurred longer ago than the server's silence.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [jids]
              properties:
                jids: { type: array, maxItems: 1000, items: { type: string } }
      responses:
        "200":
          description: How many minions were declared missing
          content:
            application/json:
              schema:
                type: object
                required: [missing]
                additionalProperties: false
                properties:
                  missing: { type: integer }
        default: { $ref: "#/components/responses/Failure" }
  /v1/gaps:
    post:
      summary: Record that a spool has lost records
      description: A minion's token may tell only of that minion's gaps.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: It needs either master or minion.
              required: [id, cause, count, from, until]
              properties:
                id: { type: string, description: "Random, and the same in a repeat, which then counts once" }
                master: { type: string }
                minion: { type: string }
                cause: { $ref: "#/components/schemas/GapCause" }
                count: { type: integer, minimum: 1 }
                from: { $ref: "#/components/schemas/Time" }
                until: { $ref: "#/components/schemas/Time" }
                jids: { type: array, maxItems: 1000, items: { type: string }, description: "Every job that lost a record. Leave it out unless all are known." }
      responses:
        "200":
          description: The gap is in the log
          content: { application/json: { schema: { $ref: "#/components/schemas/Receipt" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/backlogs:
    post:
      summary: Report what waits in a master's spool
      description: This server exports it as metrics for five minutes. Nothing is written to the log.
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Backlog" } } }
      responses:
        "200":
          description: The report as it was taken
          content: { application/json: { schema: { $ref: "#/components/schemas/Backlog" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/watch:
    get:
      summary: Job events as they happen
      description: |
        Server-sent events. The first has only an id, which is where the stream starts. Each later one has an
        event's sequence as its id, and as its data an Event with, for a return, verdict, reason and states.
      parameters:
        - { name: jid, in: query, description: "Only this job, from its start", schema: { type: string } }
        - { name: minion, in: query, description: Only what concerns this minion, schema: { type: string } }
        - $ref: "#/components/parameters/all"
        - { name: after, in: query, description: "Start after this sequence, not now", schema: { type: integer, minimum: 0 } }
        - { name: Last-Event-ID, in: header, description: Takes the place of after, schema: { type: integer, minimum: 0 } }
      responses:
        "200":
          description: The stream
          content: { text/event-stream: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/minions:
    get:
      summary: List minions by id
      parameters:
        - { name: id, in: query, description: "A glob, or an id as it is", schema: { type: string } }
        - { name: from, in: query, description: Start at this id, schema: { type: string } }
        - { name: verdict, in: query, description: "Only minions of which any of these holds, even if a worse one is shown", schema: { type: array, items: { $ref: "#/components/schemas/StandingVerdict" } } }
        - $ref: "#/components/parameters/silent_since"
        - $ref: "#/components/parameters/retired"
        - { name: runs, in: query, description: "Add so many of each one's latest state runs, missed ones too: at most 10,000 in a page", schema: { type: integer, minimum: 1, maximum: 100 } }
        - $ref: "#/components/parameters/at"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of minions
          content:
            application/json:
              schema:
                type: object
                required: [items]
                additionalProperties: false
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Standing" } }
                  next: { $ref: "#/components/schemas/Cursor" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/minions/{id}:
    get:
      summary: How one minion stands, and since when its states fail
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: The minion, with failing and drifted
          content: { application/json: { schema: { $ref: "#/components/schemas/Standing" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/minions/{id}/history:
    get:
      summary: One minion's jobs, newest first
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/fun"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/all"
        - $ref: "#/components/parameters/at"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of jobs
          content:
            application/json:
              schema:
                type: object
                required: [items]
                additionalProperties: false
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Part" } }
                  next: { $ref: "#/components/schemas/Cursor" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/retirements:
    post:
      summary: Take minions out of lists, counts and alerts, until they return again
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [minions]
              properties:
                minions: { type: array, items: { type: string }, description: "Their ids. If one is not known, none is retired." }
                reason: { type: string }
                user: { type: string, description: Who says that they ask }
      responses:
        "200":
          description: The retirement is in the log
          content:
            application/json:
              schema:
                type: object
                required: [seq, minions]
                additionalProperties: false
                properties:
                  seq: { type: integer }
                  minions: { $ref: "#/components/schemas/Names" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/overdue:
    get:
      summary: The jobs about which a master should ask its minions, before they are declared missing
      parameters:
        - { name: master, in: query, description: "The master's id, as its records give it. Without it, no job is listed.", schema: { type: string } }
      responses:
        "200":
          description: The jobs
          content:
            application/json:
              schema:
                type: object
                required: [jobs, poll_seconds, heartbeat_seconds]
                additionalProperties: false
                properties:
                  jobs:
                    type: array
                    items:
                      type: object
                      required: [jid, minions]
                      additionalProperties: false
                      properties:
                        jid: { type: string }
                        minions: { $ref: "#/components/schemas/Names" }
                  poll_seconds: { type: number, description: How soon to ask again }
                  heartbeat_seconds: { type: number, description: How often to say that a job runs in one of the master's own processes }
        default: { $ref: "#/components/responses/Failure" }
  /v1/causes:
    get:
      summary: The failing minions, grouped by what one fix would end, the widest cause first
      parameters:
        - $ref: "#/components/parameters/silent_since"
        - $ref: "#/components/parameters/retired"
        - $ref: "#/components/parameters/at"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of causes
          content:
            application/json:
              schema:
                type: object
                required: [items]
                additionalProperties: false
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Cause" } }
                  next: { $ref: "#/components/schemas/Cursor" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/changes:
    get:
      summary: What states really changed, newest first
      parameters:
        - { name: name, in: query, description: "A glob over the file, package or service", schema: { type: string } }
        - $ref: "#/components/parameters/state"
        - $ref: "#/components/parameters/sls"
        - $ref: "#/components/parameters/minions"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - { name: corrective, in: query, description: "Only the corrective changes", schema: { type: boolean } }
        - $ref: "#/components/parameters/at"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of changes
          content:
            application/json:
              schema:
                type: object
                required: [items]
                additionalProperties: false
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/StateChange" } }
                  next: { $ref: "#/components/schemas/Cursor" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/states:
    get:
      summary: Each state across the fleet
      parameters:
        - { name: only, in: query, description: "Only the states that are any of these somewhere", schema: { type: array, items: { type: string, enum: [failing, drifted, flapping, slow] } } }
        - $ref: "#/components/parameters/state"
        - $ref: "#/components/parameters/sls"
        - $ref: "#/components/parameters/minions"
        - $ref: "#/components/parameters/at"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of states
          content:
            application/json:
              schema:
                type: object
                required: [items]
                additionalProperties: false
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/FleetState" } }
                  next: { $ref: "#/components/schemas/Cursor" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/states/{state}:
    get:
      summary: The states with one id on each minion, failures first
      parameters:
        - { name: state, in: path, required: true, description: "Percent-encoded, dots too", schema: { type: string } }
        - $ref: "#/components/parameters/minions"
        - $ref: "#/components/parameters/at"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of minions
          content:
            application/json:
              schema:
                type: object
                required: [items]
                additionalProperties: false
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/StateInstance" } }
                  next: { $ref: "#/components/schemas/Cursor" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/search:
    get:
      summary: Where a text occurs, newest first
      parameters:
        - { name: text, in: query, required: true, description: "Case is ignored", schema: { type: string } }
        - $ref: "#/components/parameters/minions"
        - $ref: "#/components/parameters/fun"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/at"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of hits. It ends within about half a second, and may be empty though it has a next.
          content:
            application/json:
              schema:
                type: object
                required: [items, progress]
                additionalProperties: false
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Hit" } }
                  next: { $ref: "#/components/schemas/Cursor" }
                  progress: { type: number, description: "The share of the period's events that has been searched, from 0 to 1" }
                  lost: { type: integer, description: Events that the log has lost and this page could not search }
        default: { $ref: "#/components/responses/Failure" }
  /v1/jobs/{jid}/diff:
    get:
      summary: What differs between this job and a later one
      parameters:
        - $ref: "#/components/parameters/jid"
        - { name: to, in: query, required: true, description: "The later job", schema: { type: string } }
        - $ref: "#/components/parameters/minions"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of differences
          content:
            application/json:
              schema:
                type: object
                required: [items]
                additionalProperties: false
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/StateDifference" } }
                  next: { $ref: "#/components/schemas/Cursor" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/jobs/{jid}/targets:
    get:
      summary: The ids of a job's minions
      parameters:
        - $ref: "#/components/parameters/jid"
        - $ref: "#/components/parameters/verdict"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of ids
          content:
            application/json:
              schema:
                type: object
                required: [items]
                additionalProperties: false
                properties:
                  items: { type: array, items: { type: string } }
                  next: { $ref: "#/components/schemas/Cursor" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/jobs/{jid}/returns:
    get:
      summary: Each minion's return, retcode, success and out, as they were written
      description: A client that accepts application/vnd.ledger.parts+msgpack may get them in parts, as docs/reference/api.md describes.
      parameters:
        - $ref: "#/components/parameters/jid"
      responses:
        "200":
          description: The returns, by minion
          content:
            application/json:
              schema:
                type: object
                required: [returns]
                additionalProperties: false
                properties:
                  returns: { type: object, additionalProperties: { type: object } }
                  damage: { type: array, items: { type: string }, description: "What the answer may lack" }
                  trimmed: { type: array, items: { type: string }, description: The minions whose return is a trimmed copy }
                  masked: { type: array, items: { type: string }, description: The minions from whose result secrets were taken }
                  just_masked: { type: array, items: { type: string }, description: Those of them that a master wrote within the last second }
        default: { $ref: "#/components/responses/Failure" }
  /v1/returns/latest:
    get:
      summary: Each minion's latest return of a function
      parameters:
        - { name: fun, in: query, required: true, schema: { type: string } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": { $ref: "#/components/responses/Events" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/minion-ids:
    get:
      summary: The ids of all minions that were expected or have returned
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of ids, sorted
          content:
            application/json:
              schema:
                type: object
                required: [items]
                additionalProperties: false
                properties:
                  items: { type: array, items: { type: string } }
                  next: { $ref: "#/components/schemas/Cursor" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/loads:
    get:
      summary: List what jobs asked, in descending order of JID
      parameters:
        - { name: active_since, in: query, description: Only jobs with an event since then, schema: { $ref: "#/components/schemas/When" } }
        - { name: except_fun, in: query, description: Leave out this function, schema: { type: string } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of outlines
          content:
            application/json:
              schema:
                type: object
                required: [items]
                additionalProperties: false
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Outline" } }
                  next: { $ref: "#/components/schemas/Cursor" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/loads/{jid}:
    get:
      summary: What a job asked, as it was written, and of whom
      parameters:
        - $ref: "#/components/parameters/jid"
      responses:
        "200":
          description: The publish, or the first return of a job that has none
          content:
            application/json:
              schema:
                type: object
                required: [load]
                additionalProperties: false
                properties:
                  load: { type: object }
                  minions: { type: array, items: { type: string } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/loads/{jid}/outline:
    get:
      summary: One item of /v1/loads
      parameters:
        - $ref: "#/components/parameters/jid"
      responses:
        "200":
          description: The outline
          content: { application/json: { schema: { $ref: "#/components/schemas/Outline" } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/topology:
    get:
      summary: The topology, joined to the jobs
      parameters:
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: Services, relations and machines
          content: { application/json: { schema: { $ref: "#/components/schemas/Overview" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/topology/dump:
    get:
      summary: What has been declared
      parameters:
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: The dump in docs/reference/topology.md
          content: { application/json: { schema: { $ref: "#/components/schemas/Dump" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/topology/targets:
    get:
      summary: The machines of a service or a unit
      parameters:
        - { name: name, in: query, required: true, schema: { type: string } }
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: Its minions
          content: { application/json: { schema: { $ref: "#/components/schemas/Targets" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/topology/pillar/{id}:
    get:
      summary: One minion's services
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: They are none if it is not declared
          content: { application/json: { schema: { $ref: "#/components/schemas/Pillar" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/topology/rollout:
    get:
      summary: The order in which services run a command
      parameters:
        - { name: command, in: query, required: true, schema: { type: string } }
        - { name: service, in: query, description: Only these, schema: { type: array, items: { type: string } } }
        - { name: reverse, in: query, description: Dependents first, schema: { type: boolean } }
      responses:
        "200":
          description: Its stages
          content: { application/json: { schema: { $ref: "#/components/schemas/Rollout" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/topology/changes:
    get:
      summary: List the changes, newest first, each with its first ten operations
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page
          content: { application/json: { schema: { $ref: "#/components/schemas/Revisions" } } }
        default: { $ref: "#/components/responses/Failure" }
    post:
      summary: Carry out operations, all or nothing
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Change" } } }
      responses:
        "200":
          description: Their results
          content: { application/json: { schema: { $ref: "#/components/schemas/Changed" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/topology/changes/{revision}:
    get:
      summary: One change with all its operations
      parameters:
        - { name: revision, in: path, required: true, schema: { type: string } }
      responses:
        "200":
          description: The change
          content: { application/json: { schema: { $ref: "#/components/schemas/Revision" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/topology/plan:
    post:
      summary: What applying a fleet file would change
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/FleetFile" } } }
      responses:
        "200":
          description: The difference
          content: { application/json: { schema: { $ref: "#/components/schemas/Applied" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/topology/apply:
    post:
      summary: Bring the topology in line with a fleet file
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/FleetFile" } } }
      responses:
        "200":
          description: The difference
          content: { application/json: { schema: { $ref: "#/components/schemas/Applied" } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/tokens:
    post:
      summary: Create a token
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                name: { type: string, description: The name of an active token is refused as invalid }
                role: { $ref: "#/components/schemas/Role" }
                minion: { type: string, description: It makes the role minion }
                minions: { type: array, items: { type: string }, description: "For the role read, globs for the only minions that it sees" }
                no_results: { type: boolean, description: "For the role read, it sees verdicts and state names only" }
                expires: { type: string, description: A duration such as 90d }
                user: { type: string }
      responses:
        "200":
          description: The token, with its secret
          content: { application/json: { schema: { $ref: "#/components/schemas/Token" } } }
        default: { $ref: "#/components/responses/Failure" }
    get:
      summary: List the tokens, the oldest first
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Token" } }
                  next: { $ref: "#/components/schemas/Cursor" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/tokens/{id}/revoke:
    post:
      summary: End the token with an id or a name, and answer when no server accepts it
      parameters:
        - $ref: "#/components/parameters/id"
      requestBody:
        content: { application/json: { schema: { type: object, properties: { user: { type: string } } } } }
      responses:
        "200":
          description: The token
          content: { application/json: { schema: { $ref: "#/components/schemas/Token" } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/receivers:
    get:
      summary: List the receivers of notifications, in the order of the configuration
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Receiver" } }
                  next: { $ref: "#/components/schemas/Cursor" }
        default: { $ref: "#/components/responses/Failure" }
  /v1/receivers/{name}/test:
    post:
      summary: Send a sample to a receiver
      parameters:
        - { name: name, in: path, required: true, schema: { type: string } }
      responses:
        "200":
          description: What came of it, also if the receiver did not take it
          content:
            application/json:
              schema:
                type: object
                required: [name, delivered, status, answer, duration_ms]
                additionalProperties: false
                properties:
                  name: { type: string }
                  delivered: { type: boolean }
                  status: { type: integer, description: "The receiver's HTTP status, or 0 if it gave no answer" }
                  answer: { type: string, description: The start of its answer }
                  duration_ms: { type: number }
                  error: { type: string }
        default: { $ref: "#/components/responses/Failure" }

  /v1/status:
    get:
      summary: The ledger's size, and the damage that it knows of
      parameters:
        - { name: quick, in: query, description: "Do not count the jobs and minions anew, and so wait for no view", schema: { type: boolean } }
      responses:
        "200":
          description: Done
          content: { application/json: { schema: { $ref: "#/components/schemas/Ledger" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/position:
    get:
      summary: The sequence and the time that at stands for
      parameters:
        - $ref: "#/components/parameters/at"
      responses:
        "200":
          description: Done
          content: { application/json: { schema: { $ref: "#/components/schemas/Position" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/checkpoint:
    get:
      summary: A signed head of the log's tree
      parameters:
        - { name: size, in: query, description: An earlier size, schema: { type: integer, minimum: 0 } }
      responses:
        "200":
          description: Done
          content: { application/json: { schema: { $ref: "#/components/schemas/Checkpoint" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/verify:
    post:
      summary: Audit the whole log and the views. Damage is in the report, and is no failure.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                checkpoints: { type: array, items: { type: string }, description: Their signatures are the caller's to check }
      responses:
        "200":
          description: Done
          content: { application/json: { schema: { $ref: "#/components/schemas/Report" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/jobs/{jid}/proof:
    get:
      summary: The file that proves a job's events
      parameters:
        - $ref: "#/components/parameters/jid"
      responses:
        "200":
          description: The file itself. If it ends before its Content-Length, ask again.
          content: { application/octet-stream: { schema: { type: string, format: binary } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/jobs/{jid}/erase:
    post:
      summary: Remove a job, with the look-ups that quote it
      parameters:
        - $ref: "#/components/parameters/jid"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [reason]
              properties:
                reason: { type: string }
                user: { type: string, description: Who says that they ask }
      responses:
        "200":
          description: Done
          content: { application/json: { schema: { $ref: "#/components/schemas/Erased" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/redactions:
    post:
      summary: Take secrets out of stored history, and keep the jobs
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                reason: { type: string, description: Required unless it is a dry run }
                user: { type: string, description: Who says that they ask }
                value: { type: string, description: "The one value to remove. Without it, today's rules are applied" }
                dry_run: { type: boolean }
      responses:
        "200":
          description: What was done, or would be
          content: { application/json: { schema: { $ref: "#/components/schemas/Redacted" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/archive:
    post:
      summary: Move every event into segments
      responses:
        "200":
          description: Done
          content: { application/json: { schema: { $ref: "#/components/schemas/Ledger" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/backup:
    post:
      summary: Archive everything, and give the backup.json that lists a backup's files, tokens and redaction rules
      responses:
        "200":
          description: Done
          content: { application/json: { schema: { $ref: "#/components/schemas/File" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/backup/done:
    post:
      summary: Note that a backup is complete, for the status and for ledger doctor
      responses:
        "200":
          description: Done
          content: { application/json: { schema: { $ref: "#/components/schemas/Ledger" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/backup/{kind}/{name}:
    get:
      summary: One file of a backup. If it is not found, a removal has replaced it; begin again.
      parameters:
        - { name: kind, in: path, required: true, schema: { type: string, enum: [segments, bodies] } }
        - { name: name, in: path, required: true, schema: { type: string } }
      responses:
        "200":
          description: Done
          content: { application/json: { schema: { $ref: "#/components/schemas/File" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/restore:
    post:
      summary: Install a backup in an empty ledger, with its tokens and redaction rules
      requestBody:
        required: true
        content:
          application/x-tar:
            schema: { type: string, format: binary, description: "backup.json, then each segment followed by its bodies" }
      responses:
        "200":
          description: Done
          content: { application/json: { schema: { $ref: "#/components/schemas/Restored" } } }
        default: { $ref: "#/components/responses/Failure" }
  /v1/repair:
    post:
      summary: Put back from a backup what the ledger has lost, and keep all that is newer
      requestBody:
        required: true
        content:
          application/x-tar:
            schema: { type: string, format: binary, description: As for a restore }
      responses:
        "200":
          description: Done
          content: { application/json: { schema: { $ref: "#/components/schemas/Repaired" } } }
        default: { $ref: "#/components/responses/Failure" }
components:
  securitySchemes:
    token: { type: http, scheme: bearer, description: "See docs/reference/access.md for the roles. The socket needs none." }
  parameters:
    jid: { name: jid, in: path, required: true, description: "Percent-encoded, dots too", schema: { type: string } }
    id: { name: id, in: path, required: true, description: "Percent-encoded, dots too", schema: { type: string } }
    fun: { name: fun, in: query, description: A glob over the function, schema: { type: string } }
    minions: { name: minion, in: query, description: A minion's id or a glob, schema: { type: string } }
    state: { name: state, in: query, description: A glob over the state's id, schema: { type: string } }
    sls: { name: sls, in: query, description: A glob over the state's SLS file, schema: { type: string } }
    since: { name: since, in: query, description: Occurred at or after, schema: { $ref: "#/components/schemas/When" } }
    until: { name: until, in: query, description: Occurred before, schema: { $ref: "#/components/schemas/When" } }
    silent_since: { name: silent_since, in: query, description: "Not seen since then, or ever", schema: { $ref: "#/components/schemas/When" } }
    retired: { name: retired, in: query, description: "The retired minions, in place of the others", schema: { type: boolean } }
    at: { name: at, in: query, description: "Answer as of this sequence, or this time by when events were recorded", schema: { type: string } }
    all: { name: all, in: query, description: Include probes and look-ups, schema: { type: boolean } }
    verdict: { name: verdict, in: query, description: Only minions with any of these, schema: { type: array, items: { $ref: "#/components/schemas/Verdict" } } }
    max_results:
      name: max_results
      in: query
      description: If the answer has more minions than this, each has omitted in place of its result
      schema: { type: integer, minimum: 1, maximum: 10000 }
    limit: { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 10000, default: 100 } }
    cursor: { name: cursor, in: query, schema: { $ref: "#/components/schemas/Cursor" } }
  responses:
    Health:
      description: It is
      content:
        application/json:
          schema:
            type: object
            required: [status]
            additionalProperties: false
            properties:
              status: { type: string }
              views: { type: array, items: { $ref: "#/components/schemas/View" } }
    Failure:
      description: A failure
      content:
        application/json:
          schema:
            type: object
            required: [error]
            additionalProperties: false
            properties:
              error: { $ref: "#/components/schemas/Error" }
    Job:
      description: The job, with arg and minions
      content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } }
    Events:
      description: A page of events
      content:
        application/json:
          schema:
            type: object
            required: [items]
            additionalProperties: false
            properties:
              items: { type: array, items: { $ref: "#/components/schemas/Event" } }
              next: { $ref: "#/components/schemas/Cursor" }
  schemas:
    Any: { nullable: true, description: Any value }
    Time: { type: string, format: date-time }
    Cursor: { type: string, description: "Opaque. To get the next page, repeat the request with a page's next as cursor." }
    Kind: { type: string, enum: [publish, return, expect, missing, nocache, erase, expire, topology, token, gap, retire, redact] }
    When: { type: string, description: "RFC 3339, an age such as 2h, or yesterday or a date in the server's zone" }
    Verdict: { type: string, enum: [pending, ok, changed, drifted, failed, missing] }
    StandingVerdict: { type: string, enum: [pending, ok, changed, drifted, failed, missing, silent] }
    Status: { type: string, enum: [running, failed, incomplete, ok] }
    States:
      type: object
      required: [total, failed, changed, drifted, duration_ms]
      additionalProperties: false
      properties:
        total: { type: integer }
        failed: { type: integer }
        changed: { type: integer }
        drifted: { type: integer }
        duration_ms: { type: number }
    Error:
      type: object
      required: [kind, message]
      additionalProperties: false
      properties:
        kind: { type: string, description: "One of those in docs/reference/api.md" }
        message: { type: string }
        refused: { type: boolean, description: "The topology or the planner turned the input down, and the kind is one of theirs" }
        removed: { type: boolean, description: "With not_found, the job was erased or has expired, so waiting for it will not help" }
        file: { type: string }
        line: { type: integer }
        operation: { type: integer, description: "Of a change, from 1" }
        waiting: { type: array, items: { type: string }, description: The views that /readyz waits for }
        views: { type: array, items: { $ref: "#/components/schemas/View" }, description: "From /readyz, how far each view is" }
    Receiver:
      type: object
      required: [name, format, events, backlog, sent, dropped, failures, failing]
      additionalProperties: false
      properties:
        name: { type: string }
        format: { type: string, enum: [webhook, slack, alertmanager] }
        events: { type: array, items: { type: string } }
        backlog: { type: integer, description: Messages that wait }
        oldest: { type: string, format: date-time, description: Since when the first of them has waited }
        sent: { type: integer }
        dropped: { type: integer }
        failures: { type: integer, description: Attempts that have failed }
        failing: { type: boolean, description: True from a failed attempt until the next success }
        last_success: { type: string, format: date-time }
        last_failure: { type: string, format: date-time }
        last_error: { type: string }
        next_attempt: { type: string, format: date-time, description: While it is failing }
        warning: { type: string, description: Why it may be told less than it should }
    Views:
      type: object
      required: [position, set_aside, each]
      additionalProperties: false
      properties:
        position: { type: integer, description: Of the slowest view }
        set_aside: { type: integer }
        each: { type: array, items: { $ref: "#/components/schemas/View" } }
    View:
      type: object
      required: [name, version, position, ready]
      additionalProperties: false
      properties:
        name: { type: string }
        version: { type: integer }
        position: { type: integer, description: The last event that this version has folded }
        stand_in: { type: integer, description: The older version that answers until this one has caught up }
        ready: { type: boolean, description: Whether the view answers its questions }
    Record:
      type: object
      description: It needs kind and jid, or else tag.
      additionalProperties: false
      properties:
        kind: { $ref: "#/components/schemas/Kind" }
        jid: { type: string }
        minion: { type: string, description: Of a return }
        occurred: { $ref: "#/components/schemas/Time" }
        tag: { type: string, description: "Of an event from Salt's bus, in place of kind, jid and minion" }
        origin: { type: string, default: api }
        master: { type: string, description: The id of the Salt master that it came through }
        data: { type: object, description: "With Salt's field names; see docs/reference/format.md" }
    Receipt:
      type: object
      additionalProperties: false
      properties:
        seq: { type: integer }
        outcome: { type: string, enum: [stored, duplicate, conflict, removed, ignored] }
        original:
          type: object
          description: For a single return of the origin salt or salt:bus, its result without the masks of the default rules
          required: [jid, minion, return]
          additionalProperties: false
          properties:
            jid: { type: string }
            minion: { type: string }
            return: { $ref: "#/components/schemas/Any" }
        error: { $ref: "#/components/schemas/Error" }
    Event:
      type: object
      required: [seq, id, time, recorded, subject, data]
      additionalProperties: false
      properties:
        seq: { type: integer }
        id: { type: string, description: A ULID }
        time: { $ref: "#/components/schemas/Time" }
        recorded: { $ref: "#/components/schemas/Time" }
        subject: { type: string }
        kind: { $ref: "#/components/schemas/Kind" }
        jid: { type: string }
        minion: { type: string }
        origin: { type: string }
        master: { type: string }
        token: { type: string, description: The id of the token that wrote it }
        direct: { type: boolean, description: "Plain JSON from a NATS client, and not redacted" }
        redacted: { type: array, items: { type: string }, description: The paths in data that were removed or masked }
        lost: { type: boolean, description: "Its message or body is gone, and no removal explains that" }
        removed_by: { type: integer, description: The erasure or expiry that left this stub }
        redacted_by: { type: integer, description: The redaction that took secrets out of it after it was stored }
        unreadable: { type: string, description: Why the event was set aside }
        data: { type: object, nullable: true }
    Outline:
      type: object
      required: [jid, load]
      additionalProperties: false
      properties:
        jid: { type: string }
        load: { type: object, description: "The load's fun, arg, tgt, tgt_type, user and metadata" }
        end: { $ref: "#/components/schemas/Time" }
    Job:
      type: object
      required: [jid, fun, brief, tgt, tgt_type, user, status, time, published, counts]
      additionalProperties: false
      properties:
        jid: { type: string }
        fun: { $ref: "#/components/schemas/Any" }
        brief: { type: string, description: The start of the arguments }
        tgt: { $ref: "#/components/schemas/Any" }
        tgt_type: { type: string }
        user: { type: string }
        status: { $ref: "#/components/schemas/Status" }
        time: { $ref: "#/components/schemas/Time" }
        source: { type: string, enum: [salt, ansible], description: "The tool that has run it. A job of ledger run counts as Salt's." }
        progress: { type: string, description: How far a running playbook has come }
        schedule: { type: string }
        metadata: { type: object }
        self_started: { type: boolean, description: "salt-call, a schedule, a runner or a wheel, which have no publish" }
        masters: { type: array, items: { type: string }, description: "That its publishes came through, or else its first return" }
        published: { type: boolean, description: False if only returns were seen }
        conflict: { type: boolean, description: The JID was also published with another call }
        batch: { type: boolean, description: It was sent to a few minions at a time }
        counts: { type: object, additionalProperties: { type: integer }, description: Minions by verdict }
        arg: { $ref: "#/components/schemas/Any" }
        minions: { type: object, additionalProperties: { $ref: "#/components/schemas/Minion" } }
        groups: { type: array, items: { $ref: "#/components/schemas/Group" }, description: "The worst verdict first, then the largest" }
        slowest: { $ref: "#/components/schemas/Group" }
        damage: { type: array, items: { type: string }, description: "What the answer lacks or may lack" }
        gaps: { type: array, maxItems: 10, items: { $ref: "#/components/schemas/Gap" } }
        unknown_targets: { type: array, items: { type: string }, description: Names in a list target that the master did not know }
        parent: { type: string, description: The orchestration or rollout that started it }
        children: { type: array, items: { $ref: "#/components/schemas/Child" } }
    GapCause: { type: string, enum: [dropped, refused, damaged] }
    Gap:
      type: object
      description: Records that the spool of a master, or of a minion, has lost
      required: [seq, cause, count, from, until, certain]
      additionalProperties: false
      properties:
        seq: { type: integer, description: The event that tells of it }
        master: { type: string }
        minion: { type: string }
        cause: { $ref: "#/components/schemas/GapCause" }
        count: { type: integer, description: "The records, of all jobs together" }
        from: { $ref: "#/components/schemas/Time" }
        until: { $ref: "#/components/schemas/Time" }
        certain: { type: boolean, description: "This job is known to have lost a record, and was not merely under way" }
    InGap: { type: boolean, description: "The minion is pending or missing, and a spool may have lost its return" }
    Backlog:
      type: object
      required: [master]
      additionalProperties: false
      properties:
        master: { type: string }
        records: { type: integer, minimum: 0 }
        bytes: { type: integer, minimum: 0 }
        max_bytes: { type: integer, minimum: 0 }
    Child:
      type: object
      required: [step, jid]
      additionalProperties: false
      properties:
        step: { type: string }
        jid: { type: string }
        job: { $ref: "#/components/schemas/Job" }
        children: { type: array, items: { $ref: "#/components/schemas/Child" } }
    Minion:
      type: object
      required: [return, retcode]
      additionalProperties: false
      description: An item of conflicts has only the fields of a return, from return to revision.
      properties:
        verdict: { $ref: "#/components/schemas/Verdict" }
        reason: { type: string }
        states: { $ref: "#/components/schemas/States" }
        gap: { $ref: "#/components/schemas/InGap" }
        return: { $ref: "#/components/schemas/Any" }
        retcode: { $ref: "#/components/schemas/Any" }
        success: { $ref: "#/components/schemas/Any" }
        seq: { type: integer }
        time: { $ref: "#/components/schemas/Time" }
        direct: { type: boolean }
        master: { type: string }
        redacted: { type: array, items: { type: string } }
        revision: { $ref: "#/components/schemas/RunRevision" }
        trimmed: { type: boolean, description: "The ledger has only a copy from which Salt's bus cut large values" }
        lost: { type: boolean, description: The log has lost the return; the verdict is what the view remembers }
        unexpected: { type: boolean }
        conflict: { type: boolean }
        conflicts: { type: array, items: { $ref: "#/components/schemas/Minion" } }
        late: { type: boolean, description: The return occurred after the minion was declared missing }
        syndic: { type: string }
        running_at: { $ref: "#/components/schemas/Time" }
        omitted: { type: string, description: "With max_results, the result was left out. This is equal for equal results, and for state runs that went alike." }
    Group:
      type: object
      required: [verdict, minions, returns]
      additionalProperties: false
      description: Minions with one outcome, described by the first. As slowest, the one whose states took longest.
      properties:
        verdict: { $ref: "#/components/schemas/Verdict" }
        reason: { type: string }
        states: { $ref: "#/components/schemas/States" }
        gap: { $ref: "#/components/schemas/InGap" }
        key: { type: string, description: It stays the same as minions join }
        minions: { type: array, items: { type: string } }
        late: { type: boolean }
        unexpected: { type: boolean }
        trimmed: { type: boolean }
        returns:
          type: array
          description: The return that stands, and those that conflict with it
          items: { type: object, required: [seq, bytes], properties: { seq: { type: integer }, bytes: { type: integer } } }
    Run:
      type: object
      nullable: true
      required: [jid, time]
      additionalProperties: false
      properties:
        jid: { type: string }
        time: { $ref: "#/components/schemas/Time" }
        verdict: { $ref: "#/components/schemas/Verdict" }
        reason: { type: string }
        states: { $ref: "#/components/schemas/States" }
        gap: { $ref: "#/components/schemas/InGap" }
        revision: { $ref: "#/components/schemas/RunRevision" }
    Standing:
      type: object
      required: [id, reason, failing_states, drifted_states, missing, silent, last_seen, last_run]
      additionalProperties: false
      properties:
        id: { type: string }
        verdict: { $ref: "#/components/schemas/StandingVerdict" }
        reason: { type: string }
        jid: { type: string, description: The job that shows the verdict }
        failing_states: { type: integer, description: A run that failed as a whole counts as one }
        drifted_states: { type: integer }
        missing: { type: boolean, description: It has left a job unanswered since it was last seen }
        silent: { type: boolean, description: It has not answered within the server's --silent-after }
        retired: { $ref: "#/components/schemas/Time" }
        last_seen: { type: string, format: date-time, nullable: true }
        last_run: { $ref: "#/components/schemas/Run" }
        runs: { type: array, items: { $ref: "#/components/schemas/Run" }, description: Newest first }
        failing: { type: array, items: { $ref: "#/components/schemas/StateFinding" }, description: Each has last_passed and first_failed }
        drifted: { type: array, items: { $ref: "#/components/schemas/StateFinding" } }
    StateFinding:
      type: object
      required: [state, function, name, message, run]
      additionalProperties: false
      properties:
        state: { type: string, description: Empty if the run failed as a whole }
        function: { type: string }
        name: { type: string, description: "The state's name, or what the run was asked to apply" }
        sls: { type: string }
        playbook: { type: string, description: Set if it is a task of Ansible }
        message: { type: string, description: "Placeholders such as <minion> and <time> stand for what differs between minions and runs" }
        run: { $ref: "#/components/schemas/Run" }
        last_passed: { $ref: "#/components/schemas/Run" }
        first_failed: { $ref: "#/components/schemas/Run" }
    Part:
      type: object
      required: [jid, time, fun, brief, user, verdict]
      additionalProperties: false
      properties:
        jid: { type: string }
        time: { $ref: "#/components/schemas/Time" }
        fun: { $ref: "#/components/schemas/Any" }
        brief: { type: string }
        user: { type: string }
        verdict: { $ref: "#/components/schemas/Verdict" }
        reason: { type: string }
        states: { $ref: "#/components/schemas/States" }
        gap: { $ref: "#/components/schemas/InGap" }
        late: { type: boolean }
    Cause:
      type: object
      required: [state, function, message, minions, since]
      additionalProperties: false
      properties:
        since: { type: string, format: date-time, description: When the state began to fail in this way on the first of them }
        state: { type: string, description: Empty if the run failed as a whole }
        function: { type: string }
        message: { type: string }
        minions: { type: array, items: { type: string } }
        first_minion: { type: string, description: "The first of them, whose runs the next two are" }
        first_failed: { $ref: "#/components/schemas/Run" }
        last_passed: { $ref: "#/components/schemas/Run" }
    TreeRevision:
      type: object
      additionalProperties: false
      properties:
        commit: { type: string, description: "With commas if there are several repositories" }
        dirty: { type: boolean }
        fingerprint: { type: string, description: "Differs whenever the files do" }
    RunRevision:
      type: object
      required: [states, pillar]
      additionalProperties: false
      properties:
        states: { $ref: "#/components/schemas/TreeRevision" }
        pillar: { $ref: "#/components/schemas/TreeRevision" }
    StateChange:
      type: object
      required: [jid, minion, time, user, state, function, name, sls, changes, verdict]
      additionalProperties: false
      properties:
        jid: { type: string }
        minion: { type: string }
        time: { $ref: "#/components/schemas/Time" }
        user: { type: string }
        schedule: { type: string }
        state: { type: string }
        function: { type: string }
        sls: { type: string }
        name: { type: string }
        names: { type: array, items: { type: string }, description: "The files or packages, where the state handles several" }
        changes: { $ref: "#/components/schemas/Any" }
        verdict: { type: string, enum: [changed, failed] }
        intent: { type: string, enum: [intended, corrective], description: Absent if a revision is not known }
        revision: { $ref: "#/components/schemas/RunRevision" }
    FleetState:
      type: object
      required: [state, function, sls, minions, total, failing, drifted, flapping, slow]
      additionalProperties: false
      properties:
        state: { type: string }
        function: { type: string }
        sls: { type: string }
        minions: { type: array, items: { type: string }, description: "Those on which it is as `only` asks, or else all that have it" }
        total: { type: integer, description: "The minions that have it" }
        failing: { type: integer }
        drifted: { type: integer }
        flapping: { type: integer }
        slow: { type: integer }
        duration_ms: { type: number, description: "The median where it is slow" }
        longest_ms: { type: number }
        earlier_ms: { type: number, description: "The median there a week before. Only with only=slow." }
        slowed: { type: integer, description: The minions on which it takes twice as long as then }
        newly_slow: { type: boolean, description: "It was not slow then, and earlier_ms is only an upper bound" }
    StateInstance:
      type: object
      required: [minion, state, function, sls, verdict, flapping, since, history]
      additionalProperties: false
      properties:
        minion: { type: string }
        state: { type: string }
        function: { type: string }
        sls: { type: string }
        verdict: { $ref: "#/components/schemas/Verdict" }
        message: { type: string }
        flapping: { type: boolean }
        since: { $ref: "#/components/schemas/Run" }
        longer: { type: boolean, description: "It has been so since before that run" }
        history: { type: array, items: { $ref: "#/components/schemas/StateRun" }, description: Newest first }
    StateRun:
      type: object
      required: [jid, time, verdict]
      additionalProperties: false
      properties:
        jid: { type: string }
        time: { $ref: "#/components/schemas/Time" }
        verdict: { $ref: "#/components/schemas/Verdict" }
        revision: { $ref: "#/components/schemas/RunRevision" }
        test: { type: boolean }
        duration_ms: { type: number, description: "Only if it was slow in that run" }
    Hit:
      type: object
      required: [jid, minion, time, fun, where, excerpt, seq]
      additionalProperties: false
      properties:
        jid: { type: string }
        minion: { type: string, description: "Empty for a publish's arguments" }
        time: { $ref: "#/components/schemas/Time" }
        fun: { $ref: "#/components/schemas/Any" }
        where: { type: string, description: "A state's id, or arguments, or empty" }
        excerpt: { type: string }
        seq: { type: integer }
    StateDifference:
      type: object
      required: [minion, state, function, sls, name, change, before, after]
      additionalProperties: false
      properties:
        minion: { type: string }
        state: { type: string, description: "Empty for the return as a whole" }
        function: { type: string }
        sls: { type: string }
        name: { type: string }
        change: { type: string, enum: [broke, differs, healed, came, went, slowed] }
        before: { $ref: "#/components/schemas/Ending" }
        after: { $ref: "#/components/schemas/Ending" }
    Ending:
      type: object
      nullable: true
      required: [verdict, duration_ms]
      additionalProperties: false
      properties:
        verdict: { $ref: "#/components/schemas/Verdict" }
        message: { type: string }
        duration_ms: { type: number }
    Ledger:
      type: object
      required: [head, damage]
      additionalProperties: false
      properties:
        head: { type: integer, description: "The last sequence" }
        live_events: { type: integer }
        live_bytes: { type: integer }
        archived: { type: integer, description: "The last sequence in the archive" }
        segments: { type: integer }
        segment_bytes: { type: integer }
        views: { $ref: "#/components/schemas/Views" }
        public_key: { type: string }
        oldest_job: { $ref: "#/components/schemas/Time" }
        lost: { type: integer, description: "The holes in the log" }
        replicas: { type: integer }
        replicas_current: { type: integer }
        nats_servers:
          type: array
          description: The NATS servers that hold the replicas, if there are several
          items:
            type: object
            required: [name, current]
            additionalProperties: false
            properties:
              name: { type: string }
              current: { type: boolean, description: Whether it keeps up }
              lag: { type: string, description: How it does not }
              damage: { type: string, description: What it lacks and the others have }
              steps: { type: string, description: How to heal that if the ledger cannot }
              healed: { type: string, format: date-time, description: "When the ledger last healed it, within a week" }
              loss: { type: string, description: What it had lost then }
        checked: { type: string, format: date-time, description: The time since which the background check has read everything }
        leader: { type: string }
        full: { type: string, description: "Why writes are refused: there is no room, or the disk takes none" }
        predates_rules: { type: integer, description: "The last event that was masked by older rules than today's, until a redaction has applied those" }
        redacting: { type: integer, description: The latest event of a redaction that has not ended }
        backed_up: { type: string, format: date-time, description: When a backup was last completed }
        receivers: { type: array, items: { $ref: "#/components/schemas/Receiver" }, description: A token with a scope does not get these }
        server:
          type: object
          description: The process that answers, and its host. A token with a scope does not get this.
          required: [version, time, nats_ahead_seconds, disk_free_bytes, disk_size_bytes, retention_rules]
          additionalProperties: false
          properties:
            version: { type: string }
            time: { type: string, format: date-time }
            nats_ahead_seconds: { type: number, description: "By how much, at least, the clock of the log's leader is ahead of this server's" }
            disk_free_bytes: { type: integer, description: Of the data directory's disk }
            disk_size_bytes: { type: integer }
            retention_rules: { type: integer }
            certificate_expires: { type: string, format: date-time }
            unapplied:
              type: array
              description: What the server's files say, and it does not run with
              items: { type: object, additionalProperties: false, properties: { what: { type: string }, fix: { type: string } } }
        differences: { type: array, items: { type: string }, description: "Each checkpoint key, or set of redaction or retention rules, in which another running server differs from this one" }
        census:
          type: object
          additionalProperties: false
          properties:
            jobs: { type: object, additionalProperties: { type: integer } }
            verdicts: { type: object, additionalProperties: { type: integer } }
            minions: { type: integer }
            minions_failing: { type: integer }
            minions_drifted: { type: integer }
            minions_missing: { type: integer }
            minions_silent: { type: integer }
            silent_after_seconds: { type: number }
        activity:
          type: object
          description: What this server has done since it started
          additionalProperties: false
          properties:
            since: { $ref: "#/components/schemas/Time" }
            appends: { type: integer }
            duplicates: { type: integer }
            conflicts: { type: integer }
            refused: { type: integer }
            appends_per_second: { type: number }
            append_mean_ms: { type: number }
            jid_swaps: { type: integer }
            jid_retries: { type: integer }
        damage: { type: array, items: { type: string } }
    Position:
      type: object
      required: [seq]
      additionalProperties: false
      properties:
        seq: { type: integer }
        time: { $ref: "#/components/schemas/Time" }
    Checkpoint:
      type: object
      required: [origin, size, root, public_key, checkpoint]
      additionalProperties: false
      properties:
        origin: { type: string }
        size: { type: integer }
        root: { type: string }
        public_key: { type: string }
        checkpoint: { type: string, description: "The signed note" }
    Report:
      type: object
      required: [ok, events, root, damage]
      additionalProperties: false
      properties:
        ok: { type: boolean }
        events: { type: integer }
        root: { type: string }
        removed: { type: integer, description: "The stubs" }
        redacted: { type: integer, description: The events that a redaction has replaced }
        set_aside: { type: integer }
        extends: { type: array, items: { type: integer }, description: The sizes of the checkpoints that hold }
        views_compared: { type: boolean }
        damage: { type: array, maxItems: 100, items: { $ref: "#/components/schemas/Finding" } }
    Finding:
      type: object
      required: [kind, message]
      additionalProperties: false
      properties:
        kind: { type: string, enum: [lost, segment, removal, checkpoint, diverged, view, replica] }
        first: { type: integer, description: "The first event concerned, if that can be known" }
        last: { type: integer }
        message: { type: string }
    Erased:
      type: object
      required: [seq, lookups, related]
      additionalProperties: false
      properties:
        seq: { type: integer, description: "Of the erasure" }
        already: { type: boolean }
        lookups: { type: array, items: { type: string }, description: "Jobs that quoted it, and went too" }
        related: { type: array, items: { type: string }, description: "Jobs that may hold copies, and stay" }
    Redacted:
      type: object
      required: [events, jobs]
      additionalProperties: false
      properties:
        seq: { type: integer, description: "Of the redaction's last event. A dry run has none" }
        events: { type: integer }
        cut: { type: boolean, description: "Only the first 10,000 jobs are listed" }
        jobs:
          type: array
          items:
            type: object
            required: [jid, events, paths]
            additionalProperties: false
            properties:
              jid: { type: string, description: Empty for events of no job }
              events: { type: integer }
              paths: { type: array, items: { type: string }, description: The first 50 }
    File:
      type: object
      required: [content]
      additionalProperties: false
      properties:
        content: { $ref: "#/components/schemas/Any" }
    Repaired:
      type: object
      required: [events, bodies, tokens, rebuilt, damage]
      additionalProperties: false
      properties:
        events: { type: integer, description: How many were put back }
        bodies: { type: integer, description: How many large bodies were put back }
        tokens: { type: integer, description: How many tokens were put back }
        rebuilt: { type: boolean, description: Whether the views were folded again }
        damage: { type: array, items: { type: string }, description: What is still wrong }
    Restored:
      type: object
      required: [events, root]
      additionalProperties: false
      properties:
        events: { type: integer }
        root: { type: string }
        lost: { type: integer }
        access:
          type: object
          description: What the backup had of these. It is absent if the backup is of a version that saved none.
          required: [tokens, redaction_rules]
          additionalProperties: false
          properties:
            tokens: { type: integer }
            redaction_rules: { type: integer }
    Names: { type: array, items: { type: string } }
    Dump: { type: object, required: [version, machines, services, unit-sequence, relations] }
    Op:
      type: object
      required: [op]
      additionalProperties: false
      properties:
        op: { type: string }
        args: { type: object }
    Change:
      type: object
      required: [ops]
      additionalProperties: false
      properties:
        ops: { type: array, items: { $ref: "#/components/schemas/Op" } }
        id: { type: string, description: "Any that is new. With it, a repeat counts once and gets the same answer." }
        user: { type: string, default: api }
        note: { type: string }
    Changed:
      type: object
      required: [revision, changed]
      additionalProperties: false
      properties:
        revision: { type: integer, description: "The new one, or else the one that it found" }
        changed: { type: boolean }
        results: { type: array, items: { $ref: "#/components/schemas/Any" }, description: One for each operation }
    FleetFile:
      type: object
      required: [text]
      additionalProperties: false
      properties:
        text: { type: string, description: YAML or JSON }
        file: { type: string, description: "Its name, for errors" }
        prune: { type: boolean }
        id: { type: string }
        user: { type: string, default: api }
        note: { type: string }
    Applied:
      type: object
      required: [revision, changed, changes, kept, warnings]
      additionalProperties: false
      properties:
        revision: { type: integer }
        changed: { type: boolean, description: A revision was recorded }
        changes: { $ref: "#/components/schemas/Steps" }
        kept: { $ref: "#/components/schemas/Steps" }
        warnings:
          type: array
          items:
            type: object
            required: [file, line, kind, message]
            additionalProperties: false
            properties: { file: { type: string }, line: { type: integer }, kind: { type: string }, message: { type: string } }
    Steps:
      type: array
      items:
        type: object
        required: [action, what, names]
        additionalProperties: false
        properties:
          action: { type: string, enum: [add, change, remove] }
          what: { type: string, enum: [machines, services, relations, units, options, settings] }
          service: { type: string }
          names: { type: array, items: { type: string }, description: "Units go by their machines, where they have any" }
    Revision:
      type: object
      required: [revision, seq, time, id, user, counts, ops]
      additionalProperties: false
      properties:
        revision: { type: integer }
        seq: { type: integer }
        time: { $ref: "#/components/schemas/Time" }
        id: { type: string }
        user: { type: string }
        note: { type: string }
        counts: { type: object, additionalProperties: { type: integer }, description: Its operations by name }
        ops: { type: array, items: { $ref: "#/components/schemas/Op" } }
    Revisions:
      type: object
      required: [items]
      additionalProperties: false
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Revision" } }
        next: { $ref: "#/components/schemas/Cursor" }
    Overview:
      type: object
      required: [revision, services, relations, machines]
      additionalProperties: false
      properties:
        revision: { type: integer }
        damage: { $ref: "#/components/schemas/Names" }
        services:
          type: array
          items:
            type: object
            required: [id, name, units, depends_on]
            additionalProperties: false
            properties:
              id: { type: string }
              name: { type: string }
              module: { type: string }
              verdict: { $ref: "#/components/schemas/Verdict" }
              depends_on: { $ref: "#/components/schemas/Names" }
              dependents: { type: array, items: { type: string }, description: "All that depend on it, if it is failed or missing" }
              affected_by: { type: array, items: { type: string }, description: "The failed or missing ones that it depends on" }
              units:
                type: array
                items:
                  type: object
                  required: [id, name]
                  additionalProperties: false
                  properties:
                    id: { type: string }
                    name: { type: string }
                    machine: { type: string, description: "Its own, or its principal's" }
                    principal: { type: string }
                    verdict: { $ref: "#/components/schemas/Verdict" }
                    reason: { type: string }
                    jid: { type: string }
                    time: { $ref: "#/components/schemas/Time" }
        relations:
          type: array
          items:
            type: object
            required: [id, interface, scope, services]
            additionalProperties: false
            properties:
              id: { type: string }
              interface: { type: string }
              scope: { type: string, enum: [global, container] }
              services: { type: object, description: "{name, role}, by the name of the service" }
              disabled: { type: boolean }
        machines:
          type: array
          items:
            type: object
            required: [id, declared, last_seen, units]
            additionalProperties: false
            properties:
              id: { type: string }
              declared: { type: boolean }
              last_seen: { type: string, format: date-time, nullable: true }
              master: { type: string }
              syndic: { type: string }
              units: { $ref: "#/components/schemas/Names" }
              verdict: { $ref: "#/components/schemas/Verdict" }
              reason: { type: string }
              jid: { type: string }
              time: { $ref: "#/components/schemas/Time" }
    Targets:
      type: object
      required: [name, minions]
      additionalProperties: false
      properties:
        name: { type: string }
        minions: { $ref: "#/components/schemas/Names" }
    Pillar:
      type: object
      required: [revision, services]
      additionalProperties: false
      properties:
        revision: { type: integer }
        services:
          type: object
          additionalProperties:
            type: object
            required: [cluster, service, unit, node, options, module, deps]
            description: See docs/reference/rollouts.md
    Rollout:
      type: object
      required: [revision, stages]
      additionalProperties: false
      properties:
        revision: { type: integer }
        stages:
          type: array
          items:
            type: object
            required: [service, after, minions, steps]
            additionalProperties: false
            properties:
              service: { type: string }
              after: { type: array, items: { type: string }, description: The earlier stages that must have gone well }
              minions: { $ref: "#/components/schemas/Names" }
              steps:
                type: array
                items:
                  type: object
                  required: [fun, arg, kwarg, testable]
                  additionalProperties: false
                  properties:
                    fun: { type: string }
                    arg: { type: array, items: { $ref: "#/components/schemas/Any" } }
                    kwarg: { type: object }
                    testable: { type: boolean, description: test=True makes it harmless }
    Role: { type: string, enum: [minion, read, write, admin] }
    Token:
      type: object
      required: [id, name, role, state, created]
      additionalProperties: false
      properties:
        id: { type: string }
        name: { type: string }
        role: { $ref: "#/components/schemas/Role" }
        minion: { type: string }
        minions: { type: array, items: { type: string } }
        no_results: { type: boolean }
        state: { type: string, enum: [active, expired, revoked] }
        created: { $ref: "#/components/schemas/Time" }
        expires: { $ref: "#/components/schemas/Time" }
        revoked: { $ref: "#/components/schemas/Time" }
        token: { type: string, description: "The secret, only when it is created" }
