"""Jobs end when they really end, on a real master that has only `master_job_cache: ledger`.

The tests share one fleet and run in order: the last ones stop a minion and change the master.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import salt.version
import yaml

import harness
from fleet import Fleet

MINIONS = ["db01", "web01", "web02"]
SILENCE = 8
IS_3008 = salt.version.__version_info__[0] >= 3008


@pytest.fixture(scope="module")
def ledger(short_root):
    server = harness.Ledger(short_root).start("--silence", f"{SILENCE}s")
    yield server
    server.stop()


@pytest.fixture(scope="module")
def fleet(short_root, ledger):
    pillar = short_root / "pillar"
    pillar.mkdir()
    (pillar / "top.sls").write_text("base: {db01: [resources]}")
    (pillar / "resources.sls").write_text("{}")
    more = {"pillar_roots": {"base": [str(pillar)]}, "batch_manager_loop_interval": 1}
    fleet = Fleet(
        short_root / "f", MINIONS, ledger.settings, master_job_cache="ledger", **more, **ledger.settings
    )
    try:
        fleet.start().wait()
        yield fleet
    finally:
        fleet.stop()


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


def verdicts(job):
    return {minion: result["verdict"] for minion, result in job["minions"].items()}


def only_job(ledger, fun):
    (job,) = harness.until(lambda: ledger.json("job", "list", "--fun", fun), f"a job of {fun}")
    return job


def await_age(ledger, jid, seconds):
    """Wait until the ledger has had a sign of life for a job that began so long ago."""
    began = time.monotonic()

    def signs():
        return sum(jid in str(e["data"].get("return")) for e in ledger.events("--kind", "return"))

    harness.until(lambda: time.monotonic() - began > seconds and signs(), "a probe or a heartbeat")


def test_a_batch_is_one_job_that_ends_with_its_last_slice(fleet, ledger, background, tmp_path):
    failed = ledger.json("status")["census"]["verdicts"].get("failed", 0)
    # Only the first minion to run it succeeds.
    command = background(
        fleet.run, "salt", "-b", 1, "--batch-wait", 1, "*", "cmd.shell", f"mkdir {tmp_path}/x"
    )
    job = ledger.json("job", "wait", only_job(ledger, "cmd.shell")["jid"], code=1)
    assert (job["tgt"], job["tgt_type"], job["counts"]) == ("*", "glob", {"failed": 2, "ok": 1})
    assert command.result().returncode == 1
    assert ledger.json("status")["census"]["verdicts"]["failed"] == failed + 2
    assert only_job(ledger, "cmd.shell")["jid"] == ledger.json("job", "show", "last")["jid"] == job["jid"]
    for minion in MINIONS:
        assert [
            part["jid"] for part in ledger.json("minion", "show", minion, "--fun", "cmd.shell")["history"]
        ] == [job["jid"]]


def test_a_batch_that_fails_hard_has_its_other_minions_missing(fleet, ledger):
    fleet.run("salt", "-b", 1, "--failhard", "*", "test.retcode", 3)
    job = ledger.json("job", "wait", "last", "--timeout", "5s", code=1)
    assert (job["fun"], job["counts"]) == ("test.retcode", {"failed": 1, "missing": 2})
    assert "not sent, as the batch ended before its turn" in str(job["minions"])
    assert not any(minion["missing"] for minion in ledger.json("minion", "list"))


def test_long_jobs_are_not_given_up_while_they_run(fleet, ledger, background, tmp_path):
    gate = tmp_path / "gate"
    waiting = f"until test -e {gate}; do sleep 0.1; done"
    orchestration = background(fleet.run, "salt-run", "state.orch", "gated", f"pillar={{gate: {gate}}}")
    try:
        jid = fleet.run("salt", "--async", "db01", "cmd.run_stdout", waiting).stdout.split()[-1]
        parent = only_job(ledger, "runner.state.orch")["jid"]

        def steps():
            job = ledger.json("job", "show", parent)
            return job["status"], [(c["step"], c["job"]["status"]) for c in job.get("children", [])]

        harness.until(lambda: steps() == ("running", [("first", "ok"), ("second", "running")]), "the steps")
        await_age(ledger, jid, SILENCE + 2)
        assert "running_at" in ledger.json("job", "show", jid)["minions"]["db01"]
        gate.touch()
        assert ledger.json("job", "wait", jid)["minions"]["db01"].keys().isdisjoint({"late"})

        # The last step runs on the master, where no probe could find it.
        harness.until(gate.with_suffix(".third").exists, "the third step")
        await_age(ledger, parent, SILENCE + 2)
        assert steps() == ("running", [("first", "ok"), ("second", "ok")])
    finally:
        gate.touch()
        gate.with_suffix(".end").touch()
    assert orchestration.result().returncode == 0
    assert steps() == ("ok", [("first", "ok"), ("second", "ok")])
    assert not [e for j in (jid, parent) for e in ledger.events("--jid", j) if e["kind"] == "missing"]


def test_a_name_without_a_key_makes_a_job_incomplete(fleet, ledger):
    fleet.run("salt", "--async", "-L", "web01,typo", "test.version")
    job = ledger.json("job", "wait", "last", code=4)
    assert (verdicts(job), job["unknown_targets"]) == ({"typo": "missing", "web01": "ok"}, ["typo"])
    assert [minion["id"] for minion in ledger.json("minion", "list")] == MINIONS


def test_salt_ssh_expects_its_hosts(fleet, ledger):
    # Nothing listens on these ports, so ssh itself fails.
    hosts = {f"ssh{i}": {"host": "127.0.0.1", "port": port} for i, port in enumerate(harness.free_ports(2))}
    (fleet.root / "master/roster").write_text(yaml.safe_dump(hosts))
    fleet.run("salt-ssh", "--priv", "agent-forwarding", "--raw-shell", "ssh*", "true")
    job = ledger.json("job", "wait", "last", code=1)
    assert verdicts(job) == dict.fromkeys(hosts, "failed")
    assert all("unexpected" not in host and "refused" in host["reason"] for host in job["minions"].values())


def test_a_batch_has_its_dead_minion_missing(fleet, ledger):
    fleet.stop("m2")
    fleet.configure_master(**fleet.chosen, gather_job_timeout=1)
    for mode in [[], ["--async"]] if IS_3008 else [[]]:
        fleet.run("salt", *mode, "-t", 3, "-b", 1, "*", "test.echo", "x")
        job = ledger.json("job", "wait", "last", code=4)
        assert (job["tgt"], verdicts(job)) == ("*", {"db01": "ok", "web01": "ok", "web02": "missing"})
        assert job["minions"]["web02"]["reason"] == "not sent, as it did not answer the batch's ping"
    assert [minion["id"] for minion in ledger.json("minion", "list", "--missing")] == ["web02"]


def test_the_state_of_old_batches_is_removed(fleet, ledger, tmp_path):
    states = list(Path(fleet.opts["cachedir"]).glob("jobs/*/*/.batch.p"))
    assert bool(states) == IS_3008
    caches = harness.returners(tmp_path, ledger, cachedir=str(tmp_path / "cache"))
    jobs = Path(caches.opts["cachedir"], "jobs")
    for name, age in {
        "aa/old/.batch.p": 2,
        "bb/new/.batch.p": 0,
        "cc/job/.batch.p": 2,
        "cc/job/jid": 2,
    }.items():
        (jobs / name).parent.mkdir(parents=True, exist_ok=True)
        (jobs / name).touch()
        os.utime(jobs / name, (time.time() - age * 86400,) * 2)
    caches["ledger.clean_old_jobs"]()
    assert (sorted(harness.files(jobs)), (jobs / "aa").exists()) == (["bb/new/.batch.p", "cc/job/jid"], False)


def test_without_a_job_cache_the_ledger_still_knows_who_answered(fleet, ledger, short_root):
    (short_root / "pillar/resources.sls").write_text("resources: {dummy: {resource_ids: [lamp, fan]}}")
    fleet.minions = MINIONS[:1]
    fleet.wait = lambda: harness.until(lambda: fleet.salt("-t", 3, "db01", "test.true"), "the minion")
    fleet.restart(**fleet.chosen, job_cache=False)
    assert fleet.salt("db01", "cmd.run", "echo $((6 * 7))x; exit 3") == {"db01": "42x"}
    job = ledger.json("job", "wait", "last", code=1)
    assert (job["minions"]["db01"]["retcode"], "42x" in str(ledger.events())) == (3, False)


@pytest.mark.skipif(not IS_3008, reason="resources came with Salt 3008")
def test_resources_answer_under_their_own_ids(fleet, ledger):
    both = {"fan": True, "lamp": True}
    harness.until(
        lambda: fleet.salt("-t", 5, "--return", "ledger", "-C", "T@dummy", "test.ping") == both, "them"
    )
    jid = ledger.json("job", "show", "last")["jid"]
    harness.until(
        lambda: sum(e["origin"] == "salt:minion" for e in ledger.events("--jid", jid)) == 2, "the copies"
    )
    job = ledger.json("job", "wait", jid)
    assert {name: result["return"] for name, result in job["minions"].items()} == both
    assert "conflict" not in str(job)
