# Three services on three minions. See docs/reference/fleet-file.md.
#
#   ledger topology apply docs/examples/fleet.yaml
#   salt-run ledger.rollout start
#
# It needs the ledger's pillar, and docs/examples/states in file_roots. Those states
# only write a file into each minion's cache.
modules:
  postgres:
    options: {port: 5432}
    commands:
      start:
        - {fun: state.apply, arg: example.start, kwarg: &db {pillar: {service: "prod:db"}}}
        - test.ping
      stop: {fun: state.apply, arg: example.stop, kwarg: *db}
  app:
    options: {port: 8080}
    commands:
      start: {fun: state.apply, arg: example.start, kwarg: &app {pillar: {service: "prod:app"}}}
      stop: {fun: state.apply, arg: example.stop, kwarg: *app}
  proxy:
    commands:
      start: {fun: state.apply, arg: example.start, kwarg: &proxy {pillar: {service: "prod:proxy"}}}
      stop: {fun: state.apply, arg: example.stop, kwarg: *proxy}

clusters:
  prod:
    services:
      db:
        module: postgres
        affinity: {type: tags, values: {role: data}}
      app:
        affinity: {type: tags, values: {role: web}}
        deps:
          db: {module: postgres, single: true, required: true}
        options:
          dsn: "postgres://${deps.db.node.fqdn}:${deps.db.options.port}/shop"
          address: "${node.fqdn}:${options.port}"
      proxy:
        affinity: {type: nodes, values: web01}
        deps:
          app: {module: app, required: true}
        options:
          backends: "${deps.app.*.options.address}"

nodes:
  db01: {fqdn: db01.example.com, tags: {role: data}}
  web01: {fqdn: web01.example.com, tags: {role: web}}
  web02: {fqdn: web02.example.com, tags: {role: web}}
