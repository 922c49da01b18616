"""The extension with several servers on a real NATS cluster, and with tokens of each role."""

import json
import os
import subprocess

import pytest

import harness

CONFIG = harness.TESTS / "../../docs/examples/nats.conf"


class Nats:
    """One server of three, with the example's configuration."""

    def __init__(self, root, index, ports):
        clients, peers, monitor = (f"127.0.0.1:{port}" for port in ports[index::3])
        routes = [f"nats://127.0.0.1:{ports[3 + (index + step) % 3]}" for step in (1, 2)]
        settings = {"NAME": f"n{index}", "STORE": str(root / f"n{index}"), "CLIENTS": clients, "PEERS": peers}
        settings.update(
            MONITOR=monitor, ROUTE_1=routes[0], ROUTE_2=routes[1], LEDGER_PASSWORD="l", WEB01_PASSWORD="w"
        )
        self.env = {f"NATS_{name}": json.dumps(value) for name, value in settings.items()}
        self.url = f"nats://ledger:l@{clients}"
        self.monitor, self.port, self.log = f"http://{monitor}", ports[index], root / f"n{index}.log"
        self.start()

    def start(self):
        command = [os.environ["NATS_BIN"], "--config", CONFIG, "--log", self.log]
        self.process = subprocess.Popen(command, env=self.env)
        harness.until(lambda: harness.listens(self.port) or self.process.poll() is not None, "NATS")
        assert self.process.poll() is None, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def cluster(tmp_path):
    ports = harness.free_ports(9)
    nodes, servers = [Nats(tmp_path, index, ports) for index in range(3)], []
    try:
        for name in ("a", "b"):
            (tmp_path / name).mkdir()
            servers.append(harness.Ledger(tmp_path / name))
            monitors = ",".join(node.monitor for node in nodes)
            servers[-1].start("--nats", ",".join(node.url for node in nodes), "--nats-monitor", monitors)
        yield nodes, servers
    finally:
        for each in nodes + servers:
            ended = each.process.poll()
            each.process.kill()
            each.process.wait()
            print(f"{each.log}, exit code {ended}:", *each.log.read_text().splitlines()[-15:], sep="\n")


def ret(minion):
    return {"jid": "J", "id": minion, "fun": "test.ping", "return": True}


def test_it_fails_over_and_spools_without_a_majority(tmp_path, cluster):
    nodes, (first, second) = cluster
    token = second.json("token", "create", "--role", "write")["token"]
    settings = {"ledger.url": [first.tcp, second.tcp], "ledger.token": token, "ledger.timeout": 4}
    caches = harness.returners(tmp_path / "salt", first, **settings)
    spool = harness.spool_of(caches.opts)

    with first.hung():
        caches["ledger.returner"](ret("past one that hangs"))
        assert not spool.has_backlog()
    second.process.kill()
    caches["ledger.returner"](ret("past one that is dead"))
    assert not spool.has_backlog()

    for node in nodes[1:]:
        node.kill()
    caches["ledger.returner"](ret("without a majority"))
    assert spool.has_backlog()
    nodes[1].start()
    harness.drained(caches.opts)
    assert len(first.json("job", "show", "J")["minions"]) == 3


def test_a_minion_writes_its_own_returns_over_tls(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ledger"
    subprocess.run(
        [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key],
        check=True,
        capture_output=True,
    )
    ledger = harness.Ledger(tmp_path).start("--tls-cert", cert, "--tls-key", key)
    try:
        token = ledger.json("token", "create", "--minion", "web01")
        settings = {"ledger.url": ledger.tcp, "ledger.token": token["token"], "ledger.ca_file": str(cert)}
        caches = harness.returners(tmp_path / "salt", ledger, **settings, **{"__role": "minion"})
        caches["ledger.returner"](ret("web01"))
        caches["ledger.returner"]({**ret("web01"), "jid": "req", "nocache": True})  # as salt-call gives it
        assert not harness.spool_of(caches.opts).has_backlog()
        assert [e["token"] for e in ledger.events("--kind", "return")] == [token["id"]] * 2
    finally:
        ledger.stop()
