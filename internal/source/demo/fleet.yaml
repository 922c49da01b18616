# The simulated fleet. Its nodes are added by the code.
modules:
  postgres: {}
  redis: {}
  rabbitmq: {}
  search: {}
  api: {}
  worker: {}
  storefront: {}
  haproxy: {}

clusters:
  shop:
    services:
      db: {module: postgres, affinity: {type: tags, values: {role: db}}}
      cache: {module: redis, affinity: {type: tags, values: {role: cache}}}
      queue: {module: rabbitmq, affinity: {type: tags, values: {role: queue}}}
      search: {affinity: {type: tags, values: {role: search}}}
      api:
        affinity: {type: tags, values: {role: api}}
        deps: {db: {module: postgres}, cache: {module: redis}, queue: {module: rabbitmq}}
      worker:
        affinity: {type: tags, values: {role: worker}}
        deps: {db: {module: postgres}, queue: {module: rabbitmq}}
      storefront:
        affinity: {type: tags, values: {role: web}}
        deps: {api: {module: api}, search: {module: search}}
      edge:
        module: haproxy
        affinity: {type: tags, values: {role: lb}}
        deps: {storefront: {module: storefront}, api: {module: api}}

nodes:
