# Three NATS servers and three ledger servers on one host, for trying a cluster.
# In the directory that `make dist` has filled:
#
#   echo "NATS_PASSWORD=p$(openssl rand -hex 24)" > .env
#   docker compose up --detach --wait
#   docker compose exec ledger1 ledger token create me --role read
#
# The servers then answer on 127.0.0.1, at the ports 7421 to 7423, without TLS.
name: ledger

x-nats: &nats
  image: nats:2.15-alpine
  command: [nats-server, --config, /etc/nats/ledger.conf]
  configs: [{source: nats, target: /etc/nats/ledger.conf}]
  restart: unless-stopped

x-nats-environment: &nats-environment
  NATS_STORE: /data
  NATS_CLIENTS: "4222"
  NATS_PEERS: "6222"
  NATS_MONITOR: "8222"
  NATS_LEDGER_PASSWORD: ${NATS_PASSWORD:?write it to .env, as the top of compose.yaml says}
  NATS_WEB01_PASSWORD: ${NATS_PASSWORD}

x-image: &image
  build: {context: ., dockerfile: Containerfile}

x-ledger: &ledger
  <<: *image
  mem_limit: 2g
  restart: unless-stopped

x-ledger-environment: &ledger-environment
  LEDGER_LISTEN: ":7420"
  LEDGER_ALLOW_PLAINTEXT: "true"
  LEDGER_NATS_MONITOR: http://n1:8222,http://n2:8222,http://n3:8222
  LEDGER_NATS_USER: ledger
  LEDGER_NATS_PASSWORD: ${NATS_PASSWORD}

services:
  n1:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: n1, NATS_ROUTE_1: "nats://n2:6222", NATS_ROUTE_2: "nats://n3:6222"}
    volumes: [n1:/data]
  n2:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: n2, NATS_ROUTE_1: "nats://n1:6222", NATS_ROUTE_2: "nats://n3:6222"}
    volumes: [n2:/data]
  n3:
    <<: *nats
    environment: {<<: *nats-environment, NATS_NAME: n3, NATS_ROUTE_1: "nats://n1:6222", NATS_ROUTE_2: "nats://n2:6222"}
    volumes: [n3:/data]

  ledger1:
    <<: *ledger
    environment: {<<: *ledger-environment, LEDGER_NATS: "nats://n1:4222,nats://n2:4222,nats://n3:4222"}
    ports: ["127.0.0.1:7421:7420"]
    volumes: [ledger1:/var/lib/ledger]
    depends_on: [n1, n2, n3]

  # All servers must sign checkpoints with one key, so the other two start with that of the first.
  key:
    <<: *image
    user: root
    entrypoint: [sh, -ec]
    command:
      - for to in /2 /3; do [ -e $$to/checkpoint.key ] || { cp -p /1/checkpoint.key $$to; chown 10001:10001 $$to; }; done
    healthcheck: {disable: true}
    volumes: ["ledger1:/1:ro", ledger2:/2, ledger3:/3]
    depends_on: {ledger1: {condition: service_healthy}}

  ledger2:
    <<: *ledger
    environment: {<<: *ledger-environment, LEDGER_NATS: "nats://n2:4222,nats://n3:4222,nats://n1:4222"}
    ports: ["127.0.0.1:7422:7420"]
    volumes: [ledger2:/var/lib/ledger]
    depends_on: {key: {condition: service_completed_successfully}}
  ledger3:
    <<: *ledger
    environment: {<<: *ledger-environment, LEDGER_NATS: "nats://n3:4222,nats://n1:4222,nats://n2:4222"}
    ports: ["127.0.0.1:7423:7420"]
    volumes: [ledger3:/var/lib/ledger]
    depends_on: {key: {condition: service_completed_successfully}}

configs:
  nats: {file: ./nats.conf}

volumes: {n1: {}, n2: {}, n3: {}, ledger1: {}, ledger2: {}, ledger3: {}}
