"""The returner, through Salt's loader, against a real server."""

import datetime
import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import salt.utils.jid

import harness
from saltext.ledger import transport
from saltext.ledger.errors import LedgerError

J = "20260101120000000001"
PUBLISH = {"cmd": "publish", "fun": "test.ping", "arg": [], "tgt": "*", "tgt_type": "glob", "user": "alice"}


def store(caches, value, jid=J, minion="m1", **more):
    caches["ledger.returner"]({"jid": jid, "id": minion, "fun": "test.echo", "return": value, **more})


def read(caches, jid=J, minion="m1"):
    return caches["ledger.get_jid"](jid)[minion]["return"]


VALUES = [
    b"\xff\xfe",
    {b"\xff": [b"Intel\xae"]},
    {1: "int", "1": "str", 2.5: "float", None: "none", False: "bool"},
    [float("nan"), float("inf"), float("-inf"), -0.0, 1.0, 1, True],
    [-(2**63), 2**63 - 1, 2**63, 2**64 - 1],
    "a\0b",
    datetime.datetime(2024, 5, 1, 12, 0, 0, 5),
    {"z": 1, "a": 2, "m": {"y": 1, "b": 2}},
    {"$bytes": "not a marker"},
    None,
    False,
    "",
    {},
]


def test_values_come_back_exactly(caches, ledger):
    for index, value in enumerate(VALUES):
        store(caches, value, jid=f"j{index}")
        caches["ledger.save_load"](f"j{index}", {**PUBLISH, "arg": [value]}, ["m1"])
        assert repr(read(caches, f"j{index}")) == repr(value)
        assert repr(caches["ledger.get_load"](f"j{index}")["arg"]) == repr([value])
        shown = ledger.json("job", "show", f"j{index}")["minions"]["m1"]["return"]
        assert repr(harness.unmark(shown)) == repr(value)


def test_what_msgpack_cannot_hold_changes_as_it_does_in_local_cache(caches):
    load = {"jid": J, "id": "m1", "return": [(1, (2,)), 2**64, -(2**63) - 1, {3}]}
    for name in ("local_cache", "ledger"):
        caches[f"{name}.returner"](load)
    assert caches["ledger.get_jid"](J) == caches["local_cache.get_jid"](J)
    assert read(caches) == [[1, [2]], str(2**64), str(-(2**63) - 1), [3]]


@pytest.mark.parametrize(
    "name",
    [
        "deploy 42.a*>",
        f"{J}_4242",
        "20261399999999999999",
        "x" * 20,
        "a\tb\nc",
        ".",
        "..",
        "/",
        "%2F?#",
        "\0\0",
        "*" * 1024,
    ],
    ids=lambda name: ascii(name[:20]),
)
def test_any_id(caches, name):
    assert caches["ledger.prep_jid"](False, passed_jid=name) == name
    caches["ledger.save_load"](name, {**PUBLISH, "jid": name}, [name])
    store(caches, "mine", jid=name, minion=name)
    store(caches, "other", jid="other", minion=name)
    assert caches["ledger.get_jid"](name) == {name: {"return": "mine"}}
    assert caches["ledger.get_load"](name) == {**PUBLISH, "jid": name, "Minions": [name]}
    assert set(caches["ledger.get_jids"]()) == {name, "other"}


def test_a_72_mb_return(caches):
    """Row 22: https://github.com/saltstack/salt/issues/18518"""
    value = {"random": random.Random(72).randbytes(36_000_000), "text": "ü" * 18_000_000}
    store(caches, value)
    assert read(caches) == value


@pytest.mark.parametrize("route", ["url", "tcp"])
def test_limits_are_named(tmp_path, ledger, route, caplog):
    settings = {"ledger.url": getattr(ledger, route), "ledger.token": ledger.token}
    caches = harness.returners(tmp_path / "salt", ledger, **settings, **{"ledger.spool_max_bytes": 1 << 20})
    store(caches, "kept")
    store(caches, bytes(257 << 20), minion="m2")
    store(caches, True, minion="m" * 1025)
    assert "limit of 256 MiB" in caplog.text
    assert "limit is 1024" in caplog.text
    assert harness.spool_of(caches.opts).status()["refused"] == 2
    assert caches["ledger.get_jid"](J) == {"m1": {"return": "kept"}}


def test_unknown_jobs(caches):
    for jid in (J, "", 123):
        assert caches["ledger.get_load"](jid) == {}
        assert caches["ledger.get_jid"](jid) == {}
        assert caches["ledger.get_endtime"](jid) is False


def test_minion_lists_accumulate(caches, ledger):
    """https://github.com/erwindon/SaltGUI/issues/427"""
    caches["ledger.save_minions"](J, ["m3"], syndic_id="s1")
    assert caches["ledger.get_load"](J) == {}
    caches["ledger.save_load"](J, PUBLISH, minions={"m2": 1}.keys())
    caches["ledger.save_load"](J, PUBLISH, ["m1"])
    caches["ledger.save_load"](J, {"id": "m1", "return": True, "cmd": "_return"})
    assert caches["ledger.get_load"](J) == {**PUBLISH, "Minions": ["m1", "m2", "m3"]}
    minions = ledger.json("job", "show", J)["minions"]
    assert {name: minion.get("syndic") for name, minion in minions.items()} == {
        "m1": None,
        "m2": None,
        "m3": "s1",
    }


def test_req_and_nocache_are_not_jids(caches, ledger):
    """https://github.com/saltstack/salt/issues/51809"""
    for jid in ("req", "req", "nocache"):
        store(caches, True, jid=jid, schedule="hs")
    jobs = ledger.json("job", "list")
    assert [job["schedule"] for job in jobs] == ["hs", "hs"]
    assert all(salt.utils.jid.is_jid(job["jid"]) for job in jobs)


def test_minions_are_worked_out_when_salt_passes_none(caches):
    caches["ledger.save_load"](J, {**PUBLISH, "tgt": "db*"})
    assert caches["ledger.get_load"](J)["Minions"] == ["db-01"]


def test_nocache_keeps_no_result(caches, ledger):
    jid = caches["ledger.prep_jid"](nocache=True)
    caches["ledger.save_load"](jid, PUBLISH, ["m1"])
    store(caches, "hunter2", jid=jid, retcode=0)
    assert caches["ledger.get_jid"](jid) == {}
    assert ledger.json("job", "wait", jid)["status"] == "ok"
    assert "hunter2" not in json.dumps(ledger.events())


def test_a_return_costs_one_round_trip(tmp_path, ledger):
    caches = harness.returners(tmp_path / "salt", ledger, master_job_cache="ledger")
    before = ledger.requests()
    for index in range(10):
        harness.store_job(caches, {"jid": J, "id": f"m{index}", "fun": "f", "return": 1})
    # A request is counted just after its answer is sent.
    assert harness.until(lambda: (n := ledger.requests() - before) >= 10 and n, "the count") == 10
    assert len(caches["ledger.get_jid"](J)) == 10


def test_lists_cover_keep_jobs_seconds_and_nothing_is_deleted(tmp_path, ledger):
    def event(tag, age, **data):
        stamp = datetime.datetime.fromtimestamp(time.time() - age, datetime.timezone.utc).isoformat()
        return f"salt/job/{tag}\t{json.dumps({**data, '_stamp': stamp})}\n"

    events = [
        event("old/new", 7200, **PUBLISH, minions=["m1"]),
        event("old/ret/m1", 7100, **{"return": "then"}),
        event("slow/new", 7200, **PUBLISH, minions=["m1"]),
        event("slow/ret/m1", 60, **{"return": "now"}),
    ]
    ledger.run("import", "-", input="".join(events), check=True)
    hour = harness.returners(tmp_path / "hour", ledger, keep_jobs_seconds=3600)
    ever = harness.returners(tmp_path / "ever", ledger, keep_jobs_seconds=0)
    hour["ledger.clean_old_jobs"]()
    assert list(hour["ledger.get_jids"]()) == ["slow"]
    assert [job["JID"] for job in hour["ledger.get_jids_filter"](5)] == ["slow"]
    assert set(ever["ledger.get_jids"]()) == {"old", "slow"}
    assert read(hour, "old") == "then"
    assert hour["ledger.get_load"]("old")["user"] == "alice"


def test_connections_are_kept_and_not_shared_with_forks_or_threads(caches, tmp_path, ledger):
    def work(name):
        for index in range(30):
            store(caches, f"{name}/{index}", jid=f"{name}/{index}")
            assert read(caches, f"{name}/{index}") == f"{name}/{index}"

    def idle():
        return [conn.sock for conn in transport._idle[ledger.url]]

    work("parent")
    (kept,) = idle()
    harness.returners(tmp_path / "again", ledger)["ledger.get_jid"](J)
    assert idle() == [kept]

    children = []
    for name in "abc":
        if (pid := os.fork()) == 0:
            code = 1
            try:
                assert idle() == []
                work(name)
                code = 0
            finally:
                os._exit(code)
        children.append(pid)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "wxyz"))
    assert [os.waitpid(pid, 0)[1] for pid in children] == [0, 0, 0]
    assert len(caches["ledger.get_jids"]()) == 8 * 30


def test_a_restart_goes_unnoticed(caches, ledger):
    store(caches, "before")
    ledger.stop()
    ledger.start()
    assert read(caches) == "before"


def test_a_wrong_setting_is_never_an_unknown_job(tmp_path, ledger):
    for settings, message in [
        ({"url": ledger.tcp}, "token is missing or wrong"),
        ({"url": ledger.tcp + "/elsewhere", "token": ledger.token}, "there is no GET"),
        ({"url": "localhost:7420"}, "ledger.url must be"),
        ({"timeout": "soon"}, "ledger.timeout must be"),
    ]:
        caches = harness.returners(
            tmp_path / "salt", ledger, **{"ledger.url": None, "ledger.timeout": None, "ledger": settings}
        )
        with pytest.raises(LedgerError, match=message):
            caches["ledger.get_load"](J)


def test_the_default_socket_is_found_even_on_a_long_path(tmp_path, monkeypatch):
    root = tmp_path / ("long" * 30)
    root.mkdir()
    ledger = harness.Ledger(root).start()
    try:
        monkeypatch.setenv("LEDGER_DATA", str(ledger.data))
        caches = harness.returners(tmp_path / "salt", ledger, **{"ledger.url": None})
        assert salt.utils.jid.is_jid(caches["ledger.prep_jid"]())
        assert ledger.jids_issued() == 1
    finally:
        ledger.stop()
