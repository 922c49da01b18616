"""Two real fleets, one on the ledger and one on local_cache, doing the same work.

The tests share the fleets and run in order: the last ones stop a minion.
"""

import contextlib
import http.client
import json
import re
import secrets
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import harness
from fleet import BIN, Fleet
from harness import MINIONS

ALL = dict.fromkeys(MINIONS, True)


@pytest.fixture(scope="module")
def ledger(shared_ledger):
    return shared_ledger


@pytest.fixture(scope="module")
def fleets(short_root, ledger):
    servers = zip(("rest_cherrypy", "rest_tornado"), harness.free_ports(2))
    loopback = {"host": "127.0.0.1", "address": "127.0.0.1", "disable_ssl": True}
    more = {name: {"port": port, **loopback} for name, port in servers}
    more.update(netapi_enable_clients=["runner"], peer={"db-01": ["cmd.run"]})
    both = [
        Fleet(short_root / "a", master_job_cache="ledger", **ledger.settings, **more),
        Fleet(short_root / "b"),
    ]
    try:
        for fleet in both:
            fleet.start()
        for fleet in both:
            fleet.wait()
        yield both
    finally:
        for fleet in both:
            fleet.stop()


@pytest.fixture
def fleet(fleets):
    return fleets[0]


def on_both(fleets, action):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(action, fleets))


def steady(answer):
    """Mask what differs between any two runs: JIDs, times and process ids."""
    text = json.dumps(answer, sort_keys=True)
    text = re.sub(r"\b\d{20}\b", "JID", text)
    text = re.sub(r'"(StartTime|EndTime|start_time|_stamp)": "[^"]+"', r'"\1": "TIME"', text)
    return re.sub(r'"(duration|pid|__pub_pid)": [\d.]+', r'"\1": 0', text)


def same_on_both(fleets, function, work):
    """Do the work on both fleets, compare the runners' answers, and return the ledger's."""

    def action(fleet):
        work(fleet)
        return fleet.drive("read_back", function)

    (jid, ours), (_, theirs) = on_both(fleets, action)
    assert steady(ours) == steady(theirs)
    return jid, ours[0]


def verdicts(job):
    return {minion: result["verdict"] for minion, result in job["minions"].items()}


def test_ping(fleets, ledger):
    def work(fleet):
        assert fleet.salt("*", "test.ping") == ALL

    jid, returns = same_on_both(fleets, "test.ping", work)
    assert returns == ALL
    assert json.loads(fleets[0].run("salt-run", "--out=json", "jobs.lookup_jid", jid).stdout) == ALL
    job = ledger.json("job", "show", jid)
    assert (job["fun"], job["tgt"], job["status"]) == ("test.ping", "*", "ok")
    assert {minion: result["return"] for minion, result in job["minions"].items()} == ALL
    assert f"job.{jid}.ret.büro%20pc%2A1" in [event["subject"] for event in ledger.events("--jid", jid)]


def test_failing_command(fleets, ledger):
    jid, returns = same_on_both(
        fleets, "cmd.run", lambda f: f.run("salt", "web*", "cmd.run", "echo oops; exit 3")
    )
    assert returns == {"web01.example.com": "oops"}
    job = ledger.json("job", "wait", jid, code=1)
    assert (job["status"], job["minions"]["web01.example.com"]["retcode"]) == ("failed", 3)


def test_state_apply(fleets, ledger):
    jid, answer = same_on_both(fleets, "state.apply", lambda f: f.run("salt", "*", "state.apply", "site"))
    assert answer["outputter"] == "highstate"
    assert [len(answer["data"][minion]) for minion in MINIONS] == [2, 3, 2]
    assert verdicts(ledger.json("job", "show", jid)) == {
        **dict.fromkeys(MINIONS, "changed"),
        "db-01": "failed",
    }


def test_async(fleets, ledger):
    def work(fleet):
        jid = fleet.run("salt", "--async", "*", "test.sleep", 1).stdout.split()[-1]
        if fleet is fleets[0]:
            assert verdicts(ledger.json("job", "wait", jid, "--timeout", "60s")) == dict.fromkeys(
                MINIONS, "ok"
            )
        harness.until(lambda: fleet.drive("runners", ("jobs.lookup_jid", [jid], {}))[0] == ALL, "the returns")

    assert same_on_both(fleets, "test.sleep", work)[1] == ALL


def test_batch(fleets, ledger):
    def action(fleet):
        assert fleet.run("salt", "-b", 1, "*", "test.echo", "batch").stdout.count("batch") >= 3
        (jobs,) = fleet.drive("runners", ("jobs.list_jobs", [], {"search_function": "test.echo"}))
        return fleet.drive("runners", *[("jobs.list_job", [jid], {}) for jid in sorted(jobs)])

    ours, theirs = on_both(fleets, action)
    assert sorted(minion for job in theirs for minion in job["Result"]) == MINIONS
    # Salt 3008 has one JID for all slices. With 3006, the ledger has them all under the first too.
    assert len(ours) == len(theirs)
    assert ours[0]["Minions"] == sorted(ours[0]["Result"]) == MINIONS
    for job in (*ours, *theirs):
        (target,) = job["Target"]
        assert job["Result"][target]["return"] == "batch"
    shown = ledger.json("job", "wait", ours[0]["jid"])
    assert (shown["tgt"], list(shown["minions"]), "conflict" in shown) == ("*", MINIONS, False)


def test_salt_call(fleets, ledger):
    jid, returns = same_on_both(
        fleets, "grains.get", lambda f: f.run("salt-call", "grains.get", "id", home="m0")
    )
    assert returns == {"büro pc*1": "büro pc*1"}
    assert verdicts(ledger.json("job", "wait", jid)) == {"büro pc*1": "ok"}


def test_scheduled_job(fleets, ledger):
    def work(fleet):
        add = ["schedule.add", "tick", "function=test.version", "seconds=86400", "run_on_start=True"]
        assert fleet.run("salt", "db-01", *add).returncode == 0
        # Nobody waits for this job, and local_cache lists it before it has stored its end.
        listed = ("jobs.list_jobs", [], {"search_function": "test.version"})
        harness.until(lambda: "EndTime" in json.dumps(fleet.drive("runners", listed)), "the job's end")

    jid, returns = same_on_both(fleets, "test.version", work)
    assert list(returns) == ["db-01"]
    assert [event["data"]["schedule"] for event in ledger.events("--jid", jid)] == ["tick"]
    assert ledger.run("job", "list", "--fun", "test.version").stdout.split()[-1] == "tick"


def test_runner(fleets, ledger):
    jid, returns = same_on_both(fleets, "runner.test.arg", lambda f: f.run("salt-run", "test.arg", 1, "a=b"))
    (envelope,) = returns.values()
    assert envelope["return"] == {"args": [1], "kwargs": {"a": "b"}}
    assert ledger.json("job", "wait", jid)["fun"] == "runner.test.arg"


def test_several_functions(fleets, ledger):
    def action(fleet):
        done = fleet.run("salt", "--show-jid", "db-01", "test.ping,cmd.run", ",", "exit 2")
        jid = re.search(r"\d{20}", done.stdout)[0]
        calls = [(f"jobs.{fun}", [jid], {}) for fun in ("lookup_jid", "list_job", "print_job")]
        return jid, fleet.drive("runners", *calls, ("jobs.list_jobs_filter", [1], {}))

    (jid, ours), (_, theirs) = on_both(fleets, action)
    assert ours[0] == {"db-01": {"test.ping": True, "cmd.run": ""}}
    assert ours[-1][0]["JID"] == jid
    assert steady(ours) == steady(theirs)
    job = ledger.json("job", "wait", jid, code=1)
    assert (job["fun"], job["minions"]["db-01"]["retcode"]) == (
        ["test.ping", "cmd.run"],
        {"test.ping": 0, "cmd.run": 2},
    )


def test_the_truth_about_a_test_run_a_render_error_and_an_exception(fleet, ledger):
    for call, verdict, reason in [
        (["state.apply", "site", "test=True"], "drifted", "1 of 2 states would change"),
        (
            ["state.apply", "nosuch"],
            "failed",
            "render error: No matching sls found for 'nosuch' in env 'base'",
        ),
        (["test.exception", "boom"], "failed", "exception: Exception: boom"),
        (["no.such"], "failed", "missing function: 'no.such' is not available."),
        (["cmd.run", "exit 0"], "ok", "retcode 0"),
    ]:
        fleet.run("salt", "web*", *call)
        result = ledger.json("job", "show", "last")["minions"]["web01.example.com"]
        assert (result["verdict"], result["reason"]) == (verdict, reason)


def test_probes_show_a_slow_job_running(fleet, ledger):
    assert fleet.salt("-t", 1, "db-01", "test.sleep", 4) == {"db-01": True}
    job = ledger.json("job", "show", "last")
    assert (job["fun"], job["status"]) == ("test.sleep", "ok")
    probes = ledger.json("job", "list", "--all", "--fun", "saltutil.find_job", "--since", job["time"])
    assert {probe["brief"] for probe in probes} == {job["jid"]}


def test_orchestration(fleet, ledger):
    fleet.run("salt-run", "state.orchestrate", "orch")
    (summary,) = ledger.json("job", "list", "--fun", "runner.state.orchestrate")
    job = ledger.json("job", "wait", summary["jid"], code=1)
    assert [result["reason"] for result in job["minions"].values()] == ["1 of 2 states failed: apply"]
    tree = [(child["step"], child["job"]["fun"], child["job"]["status"]) for child in job["children"]]
    assert tree == [("ping", "test.ping", "ok"), ("apply", "state.sls", "failed")]
    assert job["time"] < job["children"][0]["job"]["time"]


def test_no_crosstalk(fleet):
    report = fleet.drive("crosstalk", MINIONS, 15)
    assert report["noise"] > 0
    for index, result in enumerate(report["results"]):
        assert {minion: data["ret"] for minion, data in result.items()} == dict.fromkeys(
            MINIONS, f"mine {index}"
        )


def test_credentials_are_stored_nowhere(fleet, ledger):
    password = secrets.token_hex(12)
    login = ["-a", "auto", "--username", "alice", "--password", password]
    assert "True" in fleet.run("salt", *login, "db-01", "test.ping").stdout
    assert "True" in fleet.run("salt", *login, "-b", 1, "db-01", "test.ping").stdout
    assert "args" in fleet.run("salt-run", *login, "test.arg", "x").stdout
    tokens = fleet.drive("eauth", password)
    keys = [path.read_text() for path in (fleet.root / "master/var/cache/salt/master").glob(".*_key")]
    assert keys

    events = ledger.events()
    removed = {path for event in events for path in event.get("redacted", [])}
    assert {"kwargs.password", "kwargs.token", "return.return.token"} <= removed
    assert any(event["data"].get("user") == "alice" for event in events)
    ledger.stop()  # writes out the views
    ledger.start()
    # Stored bodies may be compressed, so they are searched decoded as well.
    places = [path.read_bytes() for path in [*ledger.data.rglob("*"), ledger.log] if path.is_file()]
    places += [
        json.dumps(events).encode(),
        json.dumps(fleet.drive("runners", ("jobs.list_jobs", [], {}))).encode(),
    ]
    for secret in (password, *tokens, *keys):
        assert not any(secret.encode() in place for place in places)


def test_secrets_in_arguments_are_stored_nowhere(fleet, ledger):
    """Row 26: https://github.com/saltstack/salt/pull/21263"""
    secret = secrets.token_hex(12)
    pillar = f'pillar={{"db": {{"db_password": "{secret}", "port": 5432}}}}'
    assert fleet.salt("web*", "state.apply", "site", pillar)
    assert fleet.run("salt-call", "state.apply", "site", pillar, home="m2").returncode == 0
    assert fleet.run("salt-run", "jobs.list_jobs", f"search_metadata={{token: {secret}}}").returncode == 0
    # Slow enough for a probe, whose answer echoes the command.
    assert fleet.salt("-t", 1, "db-01", "cmd.run", f"sleep 3; env API_TOKEN={secret} true") == {"db-01": ""}
    assert fleet.salt("db-01", "cmd.run", "echo password is fine here") == {"db-01": "password is fine here"}

    events = ledger.events()
    assert secret not in json.dumps(events)
    assert {path for event in events for path in event.get("redacted", [])} >= {
        "arg[1].pillar.db.db_password",
        "fun_args[1].pillar.db.db_password",
        "fun_args[1]",
        "return.fun_args[0].search_metadata.token",
        "return.arg[0]",
    }
    job = ledger.json("job", "list", "--fun", "state.apply", "--user", fleet.common["user"])[0]
    assert job["brief"] == 'site pillar={"db":{"db_password":"[redacted]","port":5432}}'


@pytest.mark.parametrize(
    ("content", "value"), [(b"Intel\xae\xff", b"Intel\xae\xff"), (b"MacBookPro14,3\0", "MacBookPro14,3\0")]
)
def test_bytes_and_nul_from_a_minion(fleet, ledger, tmp_path, content, value):
    """Rows 20 and 21: https://github.com/saltstack/salt/issues/59012 and 57454"""
    (tmp_path / "file").write_bytes(content)
    jid = fleet.run("salt", "--async", "db-01", "file.read", tmp_path / "file", "binary=True").stdout.split()[
        -1
    ]
    assert harness.unmark(ledger.json("job", "wait", jid)["minions"]["db-01"]["return"]) == value
    assert "\0" not in ledger.run("job", "show", jid, check=True).stdout


def test_nocache(fleets, ledger):
    def action(fleet):
        jid, printed = fleet.drive("uncached", "db-01", "test.rand_str")
        return jid, printed["db-01"]["ret"], fleet.drive("runners", ("jobs.list_job", [jid], {}))[0]

    (jid, result, ours), (_, _, theirs) = on_both(fleets, action)
    assert ours["Result"] == theirs["Result"] == {}
    assert verdicts(ledger.json("job", "wait", jid)) == {"db-01": "ok"}
    assert result not in json.dumps(ledger.events())


def test_a_real_cache_is_imported_as_salt_reads_it(fleets, tmp_path):
    other = harness.Ledger(tmp_path).start()
    try:
        cachedir = tmp_path / "salt/var/cache/salt/master"
        shutil.copytree(Path(fleets[1].opts["cachedir"], "jobs"), cachedir / "jobs")
        assert other.json("import", cachedir)["conflicts"] == 0
        assert harness.compare_with_local_cache(harness.returners(tmp_path / "salt", other)) > 10
    finally:
        other.stop()


def test_salt_gives_its_results_during_an_outage_and_a_drain(fleet, ledger):
    """Row 9: https://github.com/saltstack/salt/issues/25780"""

    def works(text):
        assert fleet.salt("*", "test.echo", text) == dict.fromkeys(MINIONS, text)
        jid, returns = fleet.drive("full_returns", MINIONS, text)
        assert returns == dict.fromkeys(MINIONS, text)
        return jid

    def spooled(jid):
        entries = [*harness.spool_of(fleet.opts).entries(jid)]
        return len(entries) == 4 and entries

    with harness.drain_held(fleet.opts):
        with ledger.killed():
            jid, want = works("down"), dict.fromkeys(MINIONS, "down")
            entries = harness.until(lambda: spooled(jid), "the job's records")
            assert fleet.runner("jobs.lookup_jid", f"'{jid}'") == want
            status = fleet.runner("ledger.status")
            assert (status["reachable"], status["backlog"] >= 8, status["dropped"]) == (False, True, 0)
        # The ledger has none of the job, and then half. Its returns have long left the bus.
        for drained in ([], entries[:2]):
            harness.drain_some(fleet.opts, drained)
            assert fleet.drive("full_returns", MINIONS, None, jid)[1] == want
        works("draining")
    harness.drained(fleet.opts)
    status = fleet.runner("ledger.status")
    assert (status["reachable"], status["backlog"]) == (True, 0)
    assert sorted(event.get("minion", "") for event in ledger.events("--jid", jid)) == ["", *MINIONS]
    assert "Records wait in the spool" in fleet.log()


def until_exists(path):
    return f"until test -e {path}; do sleep 0.1; done; echo done"


def start(fleet, *args):
    return fleet.run("salt", "--async", *args).stdout.split()[-1]


def test_a_made_up_jid_survives_a_minions_queue(fleet, ledger, tmp_path):
    began, gate = tmp_path / "began", tmp_path / "gate"
    with ledger.stopped():
        start(fleet, "db-01", "state.single", "cmd.run", f"touch {began}; {until_exists(gate)}")
        harness.until(began.exists, "the first run")
        jid = start(fleet, "db-01", "state.single", "test.nop", "name=x", "queue=True")
        harness.until(lambda: list((fleet.root / "m1").rglob("queued_*.p")), "the second to be queued")
    gate.touch()
    assert verdicts(ledger.json("job", "wait", jid, "--timeout", "30s")) == {"db-01": "ok"}
    harness.drained(fleet.opts)


def test_a_peer_gets_the_return_of_a_job_from_before_the_outage(fleet, ledger, tmp_path):
    began, gate = tmp_path / "began", tmp_path / "gate"
    command = f"touch {began}; {until_exists(gate)}"
    jid = start(fleet, "db-01", "publish.publish", "web*", "cmd.run", command, "timeout=60")
    harness.until(began.exists, "the peer's job")
    with ledger.killed():
        harness.until(lambda: re.search("goes on without|LedgerError", fleet.log()), "the peer to ask")
        gate.touch()
        returns = harness.until(lambda: [*harness.spool_of(fleet.opts).entries(jid)], "the peer's own return")
        assert len(returns) == 1
    harness.drained(fleet.opts)
    assert ledger.json("job", "wait", jid)["minions"]["db-01"]["return"] == {"web01.example.com": "done"}


def test_a_full_spool_costs_no_waiting_program_its_returns(fleet, ledger):
    with harness.outage_with_a_full_spool(ledger, fleet.opts):
        assert fleet.drive("every_wait", "db-01") == ["x"] * 4


def test_salt_prints_the_returns_of_a_job_that_the_ledger_never_got(fleet, ledger):
    """A ledger without room refuses writes, and still answers that it has no such job."""
    with harness.outage_with_a_full_spool(ledger, fleet.opts, hold_drain=True):
        ledger.start("--min-free", "1000TB")
        try:
            assert fleet.salt("db-01", "test.echo", "x") == {"db-01": "x"}
        finally:
            ledger.stop()


def test_a_dropped_return_is_not_plainly_missing(fleet, ledger, tmp_path):
    jid, spool = (
        start(fleet, "db-01", "cmd.run", until_exists(tmp_path / "gate")),
        harness.spool_of(fleet.opts),
    )
    before = spool.status()["dropped"]
    with harness.outage_with_a_full_spool(ledger, fleet.opts):
        (tmp_path / "gate").touch()
        harness.until(lambda: spool.status()["dropped"] > before, "the return to be dropped")
    job = fleet.runner("ledger.job", f"'{jid}'")
    assert [(gap["master"], gap["count"]) for gap in job["gaps"]] == [("salt", 1)]
    assert "its return may be among the records that master salt lost" in job["minions"]["db-01"]["reason"]


def test_salt_api_says_that_the_jobs_cannot_be_listed(fleet, ledger):
    def ask(server, method, path, body=None, **headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", fleet.opts[server]["port"])) as conn:
            conn.request(method, path, body, {"Content-Type": "application/json", **headers})
            answer = conn.getresponse()
            return answer.status, answer.read().decode()

    def log_in(server):
        harness.until(lambda: harness.listens(fleet.opts[server]["port"]), server)
        login = json.dumps({"eauth": "auto", "username": "alice", "password": "x"})
        token = json.loads(ask(server, "POST", "/login", login)[1])["return"][0]["token"]
        return lambda path: ask(server, "GET", path, **{"X-Auth-Token": token})

    jid = ledger.json("job", "list")[0]["jid"]
    fleet.spawn("api", BIN / "salt-api", home="master")
    cherrypy, tornado = log_in("rest_cherrypy"), log_in("rest_tornado")
    with ledger.stopped():
        answers = [cherrypy("/jobs"), cherrypy(f"/jobs/{jid}"), tornado("/jobs")]
    for _, text in answers:
        assert ("cannot reach the ledger" in text, "Traceback" in text) == (True, False), text
    assert [status for status, _ in answers] == [503, 503, 503]
    for server in (cherrypy, tornado):
        status, text = server("/jobs")
        assert (status, jid in json.loads(text)["return"][0]) == (200, True)
    fleet.stop("api")
    # The runners that spooled have ended, and the master takes over with its next write.
    assert fleet.salt("db-01", "test.true") == {"db-01": True}
    harness.drained(fleet.opts)


def test_minion_that_is_down(fleets, ledger):
    def action(fleet):
        fleet.stop("m0")
        jid = fleet.run("salt", "--async", "*", "test.true").stdout.split()[-1]
        lookup = ("jobs.lookup_jid", [jid], {})
        harness.until(lambda: len(fleet.drive("runners", lookup)[0]) == 2, "the other two")
        calls = [
            ("jobs.lookup_jid", [jid], {"missing": True}),
            ("jobs.list_job", [jid], {}),
            ("jobs.print_job", [jid], {}),
        ]
        return jid, fleet.drive(
            "runners", *calls, ("jobs.last_run", [], {}), ("jobs.list_jobs_filter", [1], {})
        )

    (jid, ours), (_, theirs) = on_both(fleets, action)
    assert steady(ours) == steady(theirs)
    assert ours[0]["büro pc*1"] == "Minion did not return"
    job = ledger.json("job", "wait", jid, "--timeout", "1s", code=4)
    assert (job["status"], verdicts(job)["büro pc*1"]) == ("running", "pending")


def test_a_minion_that_ignores_salts_probe_goes_missing(fleet, ledger):
    fleet.drive("impatient", "*", "test.ping")
    job = ledger.json("job", "wait", "last", "--timeout", "2m", code=4)
    assert verdicts(job) == {**dict.fromkeys(MINIONS, "ok"), "büro pc*1": "missing"}
    assert job["minions"]["büro pc*1"]["reason"] == "did not answer Salt's probe for the job"
