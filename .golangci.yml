version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    # Imports point down the map in docs/explanation/architecture.md. Each rule refuses one layer to all
    # files but those of that layer and the layers above it. Tests may import anything.
    depguard:
      rules:
        testing:
          files: ["!$test", "!${base-path}/internal/testing/**"]
          deny:
            - {pkg: jobledger/internal/testing, desc: is for tests}
        daemon:
          files: ["!$test", "!${base-path}/cmd/**", "!${base-path}/internal/{testing,daemon}/**"]
          deny:
            - {pkg: jobledger/internal/daemon, desc: is a higher layer}
        doctor:
          files: ["!$test", "!${base-path}/cmd/**"]
          deny:
            - {pkg: jobledger/internal/doctor, desc: is a higher layer}
        ui:
          files: ["!$test", "!${base-path}/cmd/**", "!${base-path}/internal/{testing,daemon,ui}/**"]
          deny:
            - {pkg: jobledger/internal/ui, desc: is a higher layer}
        source:
          files: ["!$test", "!${base-path}/cmd/**", "!${base-path}/internal/{testing,daemon,doctor,ui,source}/**"]
          deny:
            - {pkg: jobledger/internal/source, desc: is a higher layer}
        http:
          files: ["!$test", "!${base-path}/cmd/**", "!${base-path}/internal/{testing,daemon,doctor,ui,source,api/server,api/client}/**"]
          deny:
            - {pkg: jobledger/internal/api/server, desc: is a higher layer}
            - {pkg: jobledger/internal/api/client, desc: is a higher layer}
        notify:
          files: ["!$test", "!${base-path}/cmd/**", "!${base-path}/internal/{testing,daemon,doctor,ui,source,api/server,api/client,notify}/**"]
          deny:
            - {pkg: jobledger/internal/notify, desc: is a higher layer}
        fleet:
          files: ["!$test", "!${base-path}/cmd/**", "!${base-path}/internal/{testing,daemon,doctor,ui,source,api/server,api/client,notify,fleet}/**"]
          deny:
            - {pkg: jobledger/internal/fleet, desc: is a higher layer}
        history:
          files: ["!$test", "!${base-path}/cmd/**", "!${base-path}/internal/{testing,daemon,doctor,ui,source,api/server,api/client,notify,fleet,history}/**"]
          deny:
            - {pkg: jobledger/internal/history, desc: is a higher layer}
        auth:
          files: ["!$test", "!${base-path}/cmd/**", "!${base-path}/internal/{testing,daemon,doctor,ui,source,api/server,api/client,notify,fleet,history,auth}/**"]
          deny:
            - {pkg: jobledger/internal/auth, desc: is a higher layer}
        projections:
          files: ["!$test", "!${base-path}/{cmd,projections}/**", "!${base-path}/internal/{testing,daemon,doctor,ui,source,api/server,api/client,notify,fleet,history,auth}/**"]
          deny:
            - {pkg: jobledger/projections, desc: is a higher layer}
        ledger:
          files: ["!$test", "!${base-path}/{cmd,projections,ledger,jid,embedded}/**", "!${base-path}/internal/{testing,daemon,doctor,ui,source,api/server,api/client,notify,fleet,history,auth}/**"]
          deny:
            - {pkg: jobledger/ledger, desc: is a higher layer}
            - {pkg: jobledger/jid, desc: is a higher layer}
            - {pkg: jobledger/embedded, desc: is a higher layer}
        storage:
          files: ["!$test", "!${base-path}/{cmd,projections,ledger,jid,embedded}/**", "!${base-path}/internal/{testing,daemon,doctor,ui,source,api/server,api/client,notify,fleet,history,auth,storage}/**"]
          deny:
            - {pkg: jobledger/internal/storage, desc: is a higher layer}
        # The plain packages at the bottom.
        api:
          files: ["!$test", "${base-path}/internal/{storage,event,redact,result}/**", "${base-path}/internal/{encoding,readiness,budget,spill,pause,errs}/**", "${base-path}/{ledger,jid,embedded,subjects,projections}/**"]
          deny:
            - {pkg: jobledger/internal/api, desc: is a higher layer}
        event:
          files: ["!$test", "${base-path}/internal/{redact,result}/**", "${base-path}/internal/{encoding,readiness,budget,spill,pause,errs}/**", "${base-path}/subjects/**"]
          deny:
            - {pkg: jobledger/internal/event, desc: is a higher layer}
        result:
          files: ["!$test", "${base-path}/internal/{encoding,readiness,budget,spill,pause,errs}/**", "${base-path}/subjects/**"]
          deny:
            - {pkg: jobledger/internal/redact, desc: is a higher layer}
            - {pkg: jobledger/internal/result, desc: is a higher layer}
        # Each outside system has its place.
        nats:
          files: ["!$test", "!${base-path}/{jid,embedded}/**", "!${base-path}/ledger/ledger.go", "!${base-path}/internal/{testing,storage/eventlog,storage/archive,storage/streams}/**", "!${base-path}/internal/daemon/nats.go"]
          deny:
            - {pkg: github.com/nats-io, desc: belongs in storage}
        pebble:
          files: ["!$test", "!${base-path}/projections/*.go", "!${base-path}/internal/testing/**"]
          deny:
            - {pkg: github.com/cockroachdb/pebble, desc: belongs in projections}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [jobledger]
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
