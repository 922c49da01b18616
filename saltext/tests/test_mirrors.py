"""ledger.mirrors and multi_returner: row 27, https://github.com/saltstack/salt/issues/27654"""

import contextlib
import copy
import gc
import os
from pathlib import Path

import postgres as pg
import pytest
import salt.utils.jid
from salt.exceptions import CommandExecutionError

import harness
from saltext.ledger.errors import LedgerError

OLD, J = "20260101120000000001", "20260101120000000002"
PUBLISH = {"cmd": "publish", "fun": "test.ping", "arg": [], "tgt": "*", "tgt_type": "glob", "user": "alice"}


@pytest.fixture(scope="module")
def database():
    with pg.running() as server:
        yield server


@pytest.fixture
def postgres(database):
    database.query("truncate jids, salt_returns")
    return database


def mirrored(tmp_path, ledger, *names, **more):
    settings = {"master_job_cache": "ledger", "ledger.mirrors": list(names), **more}
    return harness.returners(tmp_path / "salt", ledger, **settings)


def answer(jid, minion, value=True):
    return {"cmd": "_return", "jid": jid, "id": minion, "fun": "test.ping", "return": value}


def test_a_mirrored_local_cache_ends_as_it_would_alone(tmp_path, ledger, monkeypatch):
    """A real master's jobs, through the installed Salt's own store_job."""
    # Both runs must get the same end times, and the same JID for a return that asks for one.
    monkeypatch.setattr(salt.utils.jid, "gen_jid", lambda _: "20260202000000000000")
    trees = []
    for cache in ("local_cache", "ledger"):
        settings = {"master_job_cache": cache, "ledger.mirrors": ["local_cache"]}
        caches = harness.returners(tmp_path / cache, ledger, **settings)
        for call in harness.recorded_calls():
            fn, args, kwargs = call["fn"], call["args"], call["kwargs"]
            if fn == "prep_jid" and not kwargs.get("passed_jid"):
                caches[f"{cache}.prep_jid"](*args, **{**kwargs, "passed_jid": call["result"]})
            elif fn == "save_minions" or (fn == "save_load" and "return" not in args[1]):
                caches[f"{cache}.{fn}"](*args, **kwargs)
            elif fn == "returner":
                # Alone, it raises for a repeated return whose job has no target.
                with contextlib.suppress(CommandExecutionError):
                    harness.store_job(caches, args[0])
        trees.append(harness.files(Path(caches.opts["cachedir"], "jobs")))
    assert len(trees[0]) > 300
    assert trees[0] == trees[1]


def test_every_write_goes_to_each_under_one_jid(tmp_path, ledger, postgres):
    caches = mirrored(tmp_path, ledger, "local_cache", "pgjsonb", **postgres.settings)
    jid = caches["ledger.prep_jid"]()
    load = {**PUBLISH, "jid": jid, "key": "the master's", "arg": ["password=hunter2"]}
    caches["ledger.save_load"](jid, load, iter(["m1", "m2"]))
    caches["ledger.save_minions"](jid, iter(["m3"]), syndic_id="s1")
    assert postgres.query("select jid, load from jids") == [(jid, load)]
    for minion in ("m1", "m2"):
        harness.store_job(caches, answer(jid, minion))
    harness.store_job(caches, answer("req", "m1"))
    caches["ledger.returner"](answer("req", "m2"))

    assert caches["local_cache.get_load"](jid) == {**load, "Minions": ["m1", "m2", "m3"]}
    assert caches["local_cache.get_endtime"](jid)
    assert caches["ledger.get_load"](jid)["arg"] == ["password=[redacted]"]
    assert "key" not in caches["ledger.get_load"](jid)
    returns = sorted((event["jid"], event["minion"]) for event in ledger.events() if "minion" in event)
    assert len(returns) == 4
    assert returns == sorted(postgres.query("select jid, id from salt_returns"))
    jids = [path.read_text() for path in Path(caches.opts["cachedir"]).glob("jobs/*/*/jid")]
    assert returns == sorted((jid, minion) for jid in jids for minion in caches["local_cache.get_jid"](jid))


def test_one_that_fails_stops_no_other(tmp_path, ledger, postgres, caplog):
    caches = mirrored(tmp_path, ledger, "nosuch", "ledger", "pgjsonb", "local_cache", **postgres.settings)
    caches["ledger.save_load"](J, {**PUBLISH, "jid": J}, ["binary", "nul", "no database", "no ledger"])
    # Rows 20 and 21: jsonb takes neither.
    values = {"binary": b"\xff\xfe", "nul": "MacBookPro14,3\0", "no database": 1, "no ledger": 2}
    for minion in ("binary", "nul"):
        harness.store_job(caches, answer(J, minion, values[minion]))
    postgres.stop()
    try:
        harness.store_job(caches, answer(J, "no database", 1))
        assert caches["ledger.get_load"](J)["user"] == "alice"
        with pytest.raises(LedgerError, match="pgjsonb may have the job"):
            caches["ledger.get_load"]("unknown")
    finally:
        postgres.start()
    assert caches["ledger.get_load"]("unknown") == {}
    with ledger.stopped():
        harness.store_job(caches, answer(J, "no ledger", 2))
        assert set(caches["ledger.get_jid"](J)) == set(values)
        assert list(caches["ledger.get_jids"]()) == [J]
        with pytest.raises(LedgerError):
            caches["ledger.get_load"]("unknown")
    harness.drained(caches.opts)

    alone = harness.returners(tmp_path / "alone", ledger)
    want = {minion: {"return": value} for minion, value in values.items()}
    assert alone["ledger.get_jid"](J) == caches["local_cache.get_jid"](J) == want
    assert postgres.query("select id from salt_returns") == [("no ledger",)]
    for message in ("mirror nosuch cannot be loaded", "leads back to the ledger", "mirror pgjsonb failed"):
        assert message in caplog.text


@pytest.mark.parametrize("mirror", ["local_cache", "pgjsonb"])
def test_jobs_from_before_the_switch_stay_visible(tmp_path, ledger, postgres, mirror):
    caches = mirrored(tmp_path, ledger, mirror, **postgres.settings)
    caches[f"{mirror}.prep_jid"](passed_jid=OLD)
    caches[f"{mirror}.save_load"](OLD, {**PUBLISH, "jid": OLD}, ["m1", "m2"])
    for minion in ("m1", "m2"):
        caches[f"{mirror}.returner"](answer(OLD, minion, "the mirror's"))
    assert caches["ledger.get_load"](OLD) == caches[f"{mirror}.get_load"](OLD) != {}
    assert caches["ledger.get_jid"](OLD) == caches[f"{mirror}.get_jid"](OLD)

    # The job straddles the switch, and the two disagree about m2.
    harness.returners(tmp_path / "alone", ledger)["ledger.returner"](answer(OLD, "m2", "the ledger's"))
    caches["ledger.save_load"](J, {**PUBLISH, "jid": J, "fun": "test.echo"}, ["m1"])
    returns = {minion: data["return"] for minion, data in caches["ledger.get_jid"](OLD).items()}
    assert returns == {"m1": "the mirror's", "m2": "the ledger's"}
    assert caches["ledger.get_load"](OLD)["user"] == "alice"
    assert {jid: job["Target"] for jid, job in caches["ledger.get_jids"]().items()} == {OLD: "*", J: "*"}
    assert [job["JID"] for job in caches["ledger.get_jids_filter"](5)] == [OLD, J]
    assert [job["JID"] for job in caches["ledger.get_jids_filter"](1)] == [J]


def test_clean_old_jobs_reaches_the_mirrors(tmp_path, ledger, postgres):
    caches = mirrored(tmp_path, ledger, "local_cache", "pgjsonb", keep_jobs_seconds=1, **postgres.settings)
    harness.store_job(caches, {**answer(J, "m1"), "tgt": "m1"})
    (path,) = Path(caches.opts["cachedir"]).glob("jobs/*/*/jid")
    os.utime(path, (0, 0))

    def cleaned():
        caches["ledger.clean_old_jobs"]()
        return not path.exists() and postgres.query("select * from salt_returns") == []

    harness.until(cleaned, "the mirrors to forget the job")
    assert caches["ledger.get_jid"](J) == {"m1": {"return": True}}


@pytest.mark.parametrize("listed", [["local_cache", "ledger"], ["ledger", "local_cache"]], ids="-".join)
def test_inside_a_stock_multi_returner(tmp_path, ledger, listed):
    caches = harness.returners(
        tmp_path / "salt", ledger, master_job_cache="multi_returner", multi_returner=listed
    )
    jid, hidden = caches["multi_returner.prep_jid"](), caches["multi_returner.prep_jid"](nocache=True)
    load = {**PUBLISH, "jid": jid, "tgt": "db*"}
    caches["multi_returner.save_load"](jid, copy.deepcopy(load), ["dropped on the way"])
    caches["multi_returner.save_load"](hidden, {**load, "jid": hidden, "kwargs": {"nocache": True}})
    for each in (jid, hidden):
        caches["multi_returner.returner"](answer(each, "db-01"))
    caches["multi_returner.clean_old_jobs"]()
    assert caches["ledger.get_load"](jid) == {**load, "Minions": ["db-01"]}
    assert caches["ledger.get_jid"](hidden) == {}
    assert [job["status"] for job in ledger.json("job", "list")] == ["ok", "ok"]

    with ledger.stopped():
        during = caches["multi_returner.prep_jid"]()
        caches["multi_returner.save_load"](during, {**load, "jid": during})
        harness.store_job(caches, answer(during, "db-01"))
        assert caches["multi_returner.get_jid"](during) == {"db-01": {"return": True}}
        assert caches["multi_returner.get_load"]("unknown") == {}
        assert during in caches["multi_returner.get_jids"]()
    harness.drained(caches.opts)
    assert ledger.json("job", "show", during)["tgt"] == "db*"
    caches["multi_returner.prep_jid"].__globals__["MMINION"] = None  # or it complains at exit
    gc.collect()
