"""`ledger import` of a local_cache that Salt itself wrote and reads."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import msgpack
import pytest
import salt.utils.jid
from salt.exceptions import CommandExecutionError

import harness

J = "20250101120000000001"
PUBLISH = {"cmd": "publish", "fun": "test.ping", "arg": [], "tgt": "*", "tgt_type": "glob", "user": "alice"}


def fill(caches, runner_loads=True):
    """Play a real master's writes. Early Salt 3006 saved no load for a runner."""
    for call in harness.recorded_calls():
        fn, args, kwargs = call["fn"], call["args"], call["kwargs"]
        if fn == "prep_jid":
            kwargs["passed_jid"] = call["result"]
        elif fn == "save_load" and "return" in args[1]:
            with contextlib.suppress(CommandExecutionError):
                if not caches["local_cache.get_load"](args[0]) and (runner_loads or "tgt_type" in args[1]):
                    caches["local_cache.save_load"](*args, **kwargs)
            continue
        if fn in ("prep_jid", "save_load", "save_minions", "returner", "update_endtime"):
            caches[f"local_cache.{fn}"](*args, **kwargs)
    return Path(caches.opts["cachedir"])


def small_job(caches, minions, jid=J):
    caches["local_cache.prep_jid"](passed_jid=jid)
    caches["local_cache.save_load"](jid, {**PUBLISH, "jid": jid}, minions)
    for minion in minions:
        caches["local_cache.returner"]({"jid": jid, "id": minion, "return": minion, "out": "txt"})
    return Path(salt.utils.jid.jid_dir(jid, f"{caches.opts['cachedir']}/jobs", caches.opts["hash_type"]))


@pytest.mark.parametrize("runner_loads", [True, False])
def test_the_ledger_answers_as_the_cache_did(caches, ledger, runner_loads):
    cachedir = fill(caches, runner_loads)
    # Salt sweeps a job without a jid file within a minute, and then nothing says whose its returns are.
    caches["local_cache.clean_old_jobs"]()
    done = ledger.run("import", cachedir if runner_loads else cachedir / "jobs", "--master", "salt")
    assert done.returncode == 0, done.stderr
    assert "100% of the cache" in done.stderr
    assert harness.compare_with_local_cache(caches) > 70

    events = ledger.events()
    assert {event["master"] for event in events if event["kind"] != "missing"} == {"salt"}
    assert ledger.json("job", "list", "--fun", "runner.state.orchestrate")
    again = ledger.json("import", cachedir)
    assert (again["stored"], again["conflicts"], again["missing"]) == (0, 0, 0)
    assert ledger.events() == events


def test_what_was_mirrored_is_not_imported_twice(tmp_path, ledger):
    caches = harness.returners(
        tmp_path / "salt", ledger, master_job_cache="ledger", **{"ledger.mirrors": ["local_cache"]}
    )
    caches["ledger.save_load"](caches["ledger.prep_jid"](passed_jid=J), {**PUBLISH, "jid": J}, ["m1"])
    harness.store_job(caches, {"jid": J, "id": "m1", "fun": "test.ping", "return": True})
    harness.store_job(caches, {"jid": "req", "id": "db-01", "fun": "test.ping", "return": True})
    report = ledger.json("import", caches.opts["cachedir"])
    assert (report["stored"], report["duplicates"], report["conflicts"]) == (0, 3, 0)


def test_an_interrupted_import_is_resumed(caches, ledger):
    for index in range(20):
        small_job(caches, [f"m{n}" for n in range(100)], jid=f"{J[:-2]}{index:02d}")
    command = [ledger.binary, "--server", ledger.url, "import", caches.opts["cachedir"]]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as first:
        harness.until(lambda: ledger.events("--limit", 1), "the import to begin")
        first.kill()
    assert ledger.json("import", caches.opts["cachedir"])["duplicates"] > 0
    assert len(ledger.events()) == 20 * 101
    assert {job["status"] for job in ledger.json("job", "list")} == {"ok"}


def test_damaged_files_are_named_and_the_rest_is_imported(caches, ledger, tmp_path):
    job = small_job(caches, ["cut", "empty", "gone", "pipe", "bad out", "bare", "fine"])
    no_load, no_jid, no_list = (small_job(caches, ["m"], jid=f"{J}_{name}") for name in "abc")
    shutil.copytree(job.parent.parent, tmp_path / "backup")
    os.truncate(job / "cut/return.p", 5)
    os.truncate(job / "empty/return.p", 0)
    (job / "gone/return.p").unlink()
    (job / "pipe/return.p").unlink()
    os.mkfifo(job / "pipe/return.p")
    (job / "bad out/out.p").write_bytes(b"\xc1")
    (job / "bare/return.p").write_bytes(msgpack.packb(["as", "of old"]))
    (job / "endtime").write_text("yesterday")
    (job / ".___atomic_write_left_behind").write_bytes(b"\x85")
    os.truncate(no_load / ".load.p", 20)
    os.truncate(no_jid / "jid", 20)
    (no_list / ".minions.p").write_bytes(msgpack.packb([1]))
    damaged = [
        *(
            job / name
            for name in ("cut/return.p", "empty/return.p", "gone", "pipe/return.p", "bad out/out.p")
        ),
        *(job / "endtime", no_load / ".load.p", no_jid / "jid", no_list / ".minions.p"),
    ]

    done = ledger.run("import", caches.opts["cachedir"])
    assert done.returncode == 1
    assert all(f"ledger: {path}: " in done.stderr for path in damaged), done.stderr
    problems = ledger.json("import", caches.opts["cachedir"], code=1)["problems"]
    assert sorted(problem.split(": ")[0] for problem in problems) == sorted(map(str, damaged))
    assert caches["ledger.get_jid"](J) == {
        "bad out": {"return": "bad out"},
        "bare": {"return": ["as", "of old"], "out": "txt"},
        "fine": {"return": "fine", "out": "txt"},
    }
    assert all(caches["ledger.get_jid"](f"{J}_{name}") for name in "abc")

    assert ledger.json("import", tmp_path / "backup")["bad"] == 0
    assert ledger.json("job", "show", J)["status"] == "ok"
    assert [caches["ledger.get_load"](f"{J}_{name}")["Minions"] for name in "abc"] == [["m"]] * 3


def test_a_damaged_load_does_not_get_results_masked_for_ever(caches, ledger):
    ledger.stop()
    ledger.start("--config", harness.TESTS / "../../docs/examples/ledger.yaml")
    load = small_job(caches, ["m1"]) / ".load.p"
    whole = load.read_bytes()
    load.write_bytes(whole[:3])
    assert ledger.json("import", caches.opts["cachedir"], code=1)["bad"] == 2
    load.write_bytes(whole)
    assert ledger.json("import", caches.opts["cachedir"])["conflicts"] == 0
    assert harness.compare_with_local_cache(caches) == 1


def test_a_nocache_job_blames_nobody(tmp_path, ledger):
    caches = harness.returners(tmp_path / "salt", ledger, hash_type="md5")
    caches["local_cache.prep_jid"](nocache=True, passed_jid=J)
    small_job(caches, ["m1"])
    caches["local_cache.update_endtime"](J, "2025, Jan 01 12:00:01.000000")
    assert ledger.json("import", caches.opts["cachedir"])["missing"] == 0
    assert harness.compare_with_local_cache(caches) == 1


def test_a_directory_that_is_no_cache(ledger, tmp_path):
    done = ledger.run("--json", "import", harness.TESTS)
    assert (done.returncode, "holds no local_cache" in json.loads(done.stderr)["error"]["message"]) == (
        2,
        True,
    )
    (tmp_path / "jobs").mkdir()
    assert ledger.json("import", tmp_path)["stored"] == 0
