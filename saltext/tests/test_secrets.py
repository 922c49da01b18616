"""A day's work on a real fleet whose pillar and configuration hold planted secrets."""

import base64
import contextlib
import http.client
import json
import os
import secrets
import stat
import time
import urllib.parse
from pathlib import Path

import pytest
import salt.version
import yaml

import harness
from fleet import BIN, Fleet

PLACES = "database", "url", "service", "nameless", "sdb", "smtp", "webhook", "login", "inline", "header"
PLANTED = {place: f"{secrets.token_hex(5)}-Q{secrets.token_hex(5)}" for place in PLACES}
PLANTED["key"] = f"+{base64.b64encode(secrets.token_bytes(48)).decode()[2:]}+"  # a diff marks lines so too

# Salt 3008 hides the pillar's values unless it is asked not to.
UNMASK = ["unmask=True"] if salt.version.__saltstack_version__.major >= 3008 else []

PILLAR = {
    "db": {"user": "app", "password": PLANTED["database"], "port": 5432},
    "repo": f"https://deploy:{PLANTED['url']}@git.invalid/app.git",
    "monitoring": {"api_key": PLANTED["service"], "token_ttl": 60},
    "licence": PLANTED["nameless"],
    "tls": f"-----BEGIN PRIVATE KEY-----\n{PLANTED['key']}\n-----END PRIVATE KEY-----\n",
}

APP = """
settings:
  file.managed:
    - name: HOME/app.ini
    - contents: |
        [database]
        user = {{ pillar.db.user }}
        password = {{ pillar.db.password }}
        pool = {{ pillar.get('pool', 5) }}
        repo = {{ pillar.repo }}
        api_key: "{{ pillar.monitoring.api_key }}"
        token_ttl = {{ pillar.monitoring.token_ttl }}
certificate:
  file.managed:
    - name: HOME/tls.key
    - contents_pillar: tls
"no-such-program/mysql -uapp -p{{ pillar.db.password }} -e 'select 1'":
  cmd.run
fetch:
  cmd.run:
    - name: "echo could not reach {{ pillar.repo }} >&2; exit 1"
"""

ORCHESTRATION = """
deploy:
  salt.state:
    - tgt: db-01
    - sls: [app]
    - pillar: {pool: 7, admin_password: INLINE}
look:
  salt.function:
    - name: pillar.items
    - tgt: db-01
master:
  salt.wheel:
    - name: config.values
"""


@pytest.fixture(scope="module")
def fleet(short_root, shared_ledger):
    home = short_root / "files"
    for name, text in {
        "pillar/top.sls": "base: {'*': [app]}",
        "pillar/app.sls": yaml.safe_dump(PILLAR),
        "states/top.sls": "base: {'*': [app]}",
        "states/app.sls": APP.replace("HOME", str(home)),
        "states/deploy.sls": ORCHESTRATION.replace("INLINE", PLANTED["inline"]),
        # Salt shows a diff only of a file that is there.
        "app.ini": "[database]\n",
        "tls.key": "none yet\n",
        "vault.yaml": yaml.safe_dump({"backup": PLANTED["sdb"]}),
    }.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    PLANTED["ledger"] = shared_ledger.json("token", "create", "salt", "--role", "write")["token"]
    fleet = Fleet(
        short_root / "a",
        ["db-01"],
        master_job_cache="ledger",
        event_return="ledger",
        file_roots={"base": [str(home / "states")]},
        pillar_roots={"base": [str(home / "pillar")]},
        rest_cherrypy={"port": harness.free_ports(1)[0], "host": "127.0.0.1", "disable_ssl": True},
        netapi_enable_clients=["local_async", "runner", "wheel"],
        store={"driver": "yaml", "files": [str(home / "vault.yaml")]},
        chat={"hook": PLANTED["webhook"]},
        **{"smtp.password": PLANTED["smtp"], "ledger.token": PLANTED["ledger"]},
        **{**shared_ledger.settings, "ledger.url": shared_ledger.tcp},
    )
    try:
        fleet.start().spawn("api", BIN / "salt-api", home="master")
        fleet.wait()
        yield fleet
    finally:
        fleet.stop()


def ask(port, path, body=None, **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as conn:
        method = "GET" if body is None else "POST"
        conn.request(method, path, body and json.dumps(body), {"Content-Type": "application/json", **headers})
        answer = conn.getresponse()
        text = answer.read().decode()
        assert answer.status == 200, (path, text)
        return text


@pytest.fixture(scope="module")
def salt_api(fleet):
    port = fleet.opts["rest_cherrypy"]["port"]
    harness.until(lambda: harness.listens(port), "salt-api")
    login = {"eauth": "auto", "username": "alice", "password": PLANTED["login"]}
    PLANTED["session"] = json.loads(ask(port, "/login", login))["return"][0]["token"]
    return lambda path, body=None: json.loads(ask(port, path, body, **{"X-Auth-Token": PLANTED["session"]}))


def test_a_client_of_salt_api_gets_the_real_pillar(salt_api, shared_ledger):
    job = {"client": "local_async", "tgt": "db-01", "fun": "pillar.items", "arg": UNMASK}
    jid = salt_api("/", job)["return"][0]["jid"]
    stored = shared_ledger.json("job", "wait", jid)["minions"]["db-01"]["return"]
    assert stored["db"] == dict.fromkeys(PILLAR["db"], "[redacted]")
    assert salt_api(f"/jobs/{jid}")["return"] == [{"db-01": PILLAR}]
    assert salt_api("/", {"client": "runner", "fun": "jobs.lookup_jid", "jid": jid})["return"] == [
        {"db-01": PILLAR}
    ]


def test_grains_and_package_lists_lose_nothing(fleet, shared_ledger):
    for function in ("grains.items", "pkg.list_pkgs", "user.getent"):
        printed = fleet.salt("db-01", function)["db-01"]
        assert len(printed) > 10
        assert shared_ledger.json("job", "show", "last")["minions"]["db-01"]["return"] == printed


def test_a_days_work_leaves_no_secret(fleet, salt_api, shared_ledger, tmp_path):
    ledger, command = shared_ledger, f"echo curl -H 'Authorization: Bearer {PLANTED['header']}'; false"
    seen = [
        fleet.salt("db-01", "state.apply", "test=True"),
        first := fleet.salt("db-01", "state.apply")["db-01"],
    ]
    stored = ledger.json("job", "show", "last")["minions"]["db-01"]["return"]
    seen += [
        fleet.salt("db-01", "state.apply", "pillar={pool: 6}"),
        fleet.salt("db-01", "state.show_highstate"),
        fleet.salt("db-01", "cmd.run_all", command, "python_shell=True"),
        fleet.salt("db-01", "pillar.get", "licence", *UNMASK),
        fleet.salt("db-01", "config.get", "db:password"),
        fleet.runner("state.orchestrate", "deploy"),
        fleet.runner("sdb.get", "sdb://store/backup"),
        fleet.runner("pillar.show_pillar", "db-01"),
        salt_api("/", {"client": "wheel", "fun": "config.values"}),
        pair := salt_api("/", {"client": "wheel", "fun": "key.gen", "id_": "new"}),
        salt_api("/jobs"),
        tokens := fleet.drive("eauth", PLANTED["login"]),
    ]
    planted = {**PLANTED, "generated": pair["return"][0]["data"]["return"]["priv"].splitlines()[2]}
    planted |= {f"token {i}": token for i, token in enumerate(tokens)}
    # Salt itself has shown each, so the search below has something to miss.
    unseen = {place for place, secret in planted.items() if secret not in json.dumps(seen)}
    assert unseen <= {"login", "session", "inline"}  # these were only ever sent

    # Only the secrets have gone from the highstate.
    expected = json.dumps(first)
    for secret in planted.values():
        expected = expected.replace(secret, "[redacted]")
    assert stored == json.loads(expected)

    fleet.salt("db-01", "test.echo", "the end")
    harness.until(lambda: "the end" in ledger.run("replay", "--json").stdout, "the last job")
    harness.drained(fleet.opts)
    port, bearer = int(ledger.tcp.rpartition(":")[2]), {"Authorization": f"Bearer {ledger.token.strip()}"}
    paths = ["/v1/events?limit=1000", "/v1/jobs?all=true", "/v1/minions", "/v1/minions/db-01", "/v1/causes"]
    paths += ["/v1/minions/db-01/history?all=true", "/v1/returns/latest?fun=pillar.items", "/metrics"]
    for job in ledger.json("job", "list", "--all", "--limit", "1000"):
        jid = urllib.parse.quote(job["jid"])
        paths += [f"/v1/jobs/{jid}{part}" for part in ("", "/outcomes", "/returns")]
    found = {path: ask(port, path, **bearer).encode() for path in paths}

    found |= {f"live {name}": content for name, content in harness.stored(ledger.data).items()}
    ledger.run("backup", tmp_path / "backup", check=True)
    found |= harness.stored(ledger.data) | harness.stored(tmp_path / "backup")
    for place in ("live jetstream/", "jetstream/", "segments/"):
        assert any(b"select 1" in content for name, content in found.items() if name.startswith(place)), place
    found["log"] = ledger.log.read_bytes()
    assert [(p, name) for p, s in planted.items() for name, text in found.items() if s.encode() in text] == []


def pillar_job(caches, jid="20260301100100000000"):
    load = {"jid": jid, "id": "db-01", "fun": "pillar.items", "fun_args": [], "return": PILLAR, "retcode": 0}
    harness.store_job(caches, load)
    return lambda: caches["ledger.get_jid"](jid)["db-01"]["return"]


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def test_an_original_is_private_and_goes_after_an_hour(tmp_path, ledger):
    caches = harness.returners(tmp_path / "salt", ledger, master_job_cache="ledger")
    read = pillar_job(caches)
    (original,) = Path(caches.opts["cachedir"], "ledger_spool/originals").iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (original, original.parent)] == [0o600, 0o700]
    age(original, 3500)
    caches["ledger.clean_old_jobs"]()
    assert read() == caches["ledger.get_fun"]("pillar.items")["db-01"]["return"] == PILLAR
    age(original, 3601)
    assert read()["licence"] == "[redacted]"
    caches["ledger.clean_old_jobs"]()
    assert not original.exists()


def test_originals_can_be_turned_off(tmp_path, ledger):
    off = {"master_job_cache": "ledger", "ledger.keep_originals": 0}
    assert pillar_job(harness.returners(tmp_path / "salt", ledger, **off))()["licence"] == "[redacted]"
    assert not any(PLANTED["nameless"].encode() in text for text in harness.files(tmp_path / "salt").values())


def test_what_a_configured_rule_masks_is_masked_for_salt_too(tmp_path):
    (tmp_path / "rules.yaml").write_text("redact: {results: ['pillar.*']}")
    ledger = harness.Ledger(tmp_path).start("--config", tmp_path / "rules.yaml")
    try:
        assert (
            pillar_job(harness.returners(tmp_path / "salt", ledger, master_job_cache="ledger"))()
            == "[redacted]"
        )
    finally:
        ledger.stop()


def test_a_record_that_was_set_aside_expires(caches):
    harness.spool_of(caches.opts).refuse("return", "20260301100100000000", b"a record", "it is too large")
    (record,) = Path(caches.opts["cachedir"], "ledger_spool/set-aside").iterdir()
    caches["ledger.clean_old_jobs"]()
    assert record.exists()
    age(record, 3601)
    caches["ledger.clean_old_jobs"]()
    assert not record.exists()
