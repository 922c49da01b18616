"""Outages, through Salt's loader: row 9, https://github.com/saltstack/salt/issues/25780"""

import json
import multiprocessing
import os
import shutil
import threading
import time
from datetime import datetime
from pathlib import Path

import pytest
import salt.utils.jid

import harness
from saltext.ledger import codec, credentials, settings, transport
from saltext.ledger.errors import LedgerError

J, K = "20260101120000000001", "20260101120000000002"
PUBLISH = {"cmd": "publish", "fun": "test.ping", "arg": [], "tgt": "*", "tgt_type": "glob", "user": "alice"}
FORK = multiprocessing.get_context("fork")


def store(caches, minion, value=True, jid=J, **more):
    caches["ledger.returner"]({"jid": jid, "id": minion, "fun": "test.ping", "return": value, **more})


def spooled(caches):
    return sorted(Path(settings.read(caches.opts).spool_dir, "records").glob("*.v1"))


def counts(caches):
    status = harness.spool_of(caches.opts).status()
    return {name: status[name] for name in ("backlog", "dropped", "refused", "damaged") if status[name]}


def returned(ledger):
    return [event["minion"] for event in ledger.events() if event["kind"] != "gap"]


def in_another_process(work):
    answers = FORK.SimpleQueue()
    process = FORK.Process(target=lambda: answers.put(work()))
    process.start()
    process.join(120)
    assert process.exitcode == 0
    return answers.get()


@pytest.fixture
def hasty(tmp_path, ledger):
    """Returners with the default time-out."""
    return harness.returners(tmp_path / "salt", ledger, **{"ledger.timeout": None})


@pytest.fixture
def waits(monkeypatch):
    """The patience of each request that a caller, and not a drain, makes."""
    seen, exchange = [], transport.exchange

    def noting(*args):
        if threading.current_thread().name != "ledger-drain":
            seen.append(args[-1])
        return exchange(*args)

    monkeypatch.setattr(transport, "exchange", noting)
    return seen


def test_a_thousand_returns_across_three_outages(hasty, ledger):
    """Four workers write without a pause while the ledger is stopped, killed and hung."""
    allowed, written = FORK.Semaphore(0), FORK.Value("i", 0)

    def worker(first):
        for index in range(first, 1000, 4):
            allowed.acquire()
            store(hasty, f"m{index}", {"index": index, "at": time.time()})
            with written.get_lock():
                written.value += 1
        harness.drained(hasty.opts)

    def allow(total, until):
        for _ in range(total):
            allowed.release()
        harness.until(lambda: written.value >= until, f"{until} returns")

    workers = [FORK.Process(target=worker, args=(first,)) for first in range(4)]
    for process in workers:
        process.start()
    for round_, outage in enumerate((ledger.stopped, ledger.killed, ledger.hung)):
        allow(100, until=300 * round_ + 50)
        with outage():
            allow(200, until=300 * round_ + 300)
            assert counts(hasty)["backlog"] >= 200
    allow(100, until=1000)
    for process in workers:
        process.join(120)
    assert [process.exitcode for process in workers] == [0] * 4

    events = ledger.events()
    assert sorted(event["data"]["return"]["index"] for event in events) == list(range(1000))
    assert counts(hasty) == {}
    # A worker takes its next index only after the last was written, so this brackets each original time.
    times = {e["data"]["return"]["index"]: (e["data"]["return"]["at"], e["time"]) for e in events}
    for index in range(996):
        occurred = datetime.fromisoformat(times[index][1].replace("Z", "+00:00")).timestamp()
        assert times[index][0] - 1e-5 <= occurred <= times[index + 4][0] + 1e-5


@pytest.mark.parametrize("first", ["prep_jid", "get_load", "a large return"])
def test_a_hung_ledger_is_waited_for_once_by_all_workers(hasty, ledger, waits, first):
    def job():
        jid = hasty["ledger.prep_jid"]()
        hasty["ledger.save_load"](jid, PUBLISH, ["m1"])
        store(hasty, "m1", jid=jid)
        return jid, waits

    with ledger.hung():
        if first == "prep_jid":
            hasty["ledger.prep_jid"]()
        elif first == "get_load":
            with pytest.raises(LedgerError, match="timed out"):
                hasty["ledger.get_load"](J)
        else:
            store(hasty, "m1", bytes(40 << 20))
        assert sum(waits) < 2
        waits.clear()
        jid, waited = in_another_process(job)
        assert waited == []
        assert hasty["ledger.get_jid"](jid) == {"m1": {"return": True}}
        assert sum(waits) <= 0.1  # a read may glance
        hasty["ledger.clean_old_jobs"]()
    harness.drained(hasty.opts)
    assert ledger.json("job", "show", jid)["status"] == "ok"

    def allocates():
        before = ledger.jids_issued()
        hasty["ledger.prep_jid"]()
        return ledger.jids_issued() > before

    harness.until(allocates, "the ledger's own JIDs")


def test_a_lone_reader_finds_the_ledger_back(hasty, ledger):
    store(hasty, "m1")

    def answer():
        try:
            return hasty["ledger.get_jid"](J)
        except LedgerError:
            return None

    with ledger.hung():
        assert answer() is None
    assert harness.until(answer, "a glance") == {"m1": {"return": True}}


def test_a_slow_read_from_a_live_ledger_is_no_outage(hasty, monkeypatch):
    store(hasty, "m1")
    exchange = transport.exchange

    def slow(config, method, path, body, patience):
        if path != "/v1/loads?limit=1" and patience < 10:
            raise transport.SilenceError("timed out")
        return exchange(config, method, path, body, 60)

    monkeypatch.setattr(transport, "exchange", slow)
    assert hasty["ledger.get_jid"](J) == {"m1": {"return": True}}


def test_made_up_jids(caches, ledger):
    with ledger.stopped():
        jids = {caches["ledger.prep_jid"]() for _ in range(1000)}
        assert caches["ledger.prep_jid"](passed_jid=J) == J
    assert len(jids) == 1000
    assert all(salt.utils.jid.is_jid(jid) and salt.utils.jid.jid_to_time(jid) for jid in jids)


def test_workers_make_up_different_jids_while_the_clock_stands(caches, ledger, monkeypatch):
    class Stopped(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime(2026, 1, 1, 12, tzinfo=tz)

    monkeypatch.setattr("saltext.ledger.jids.datetime", Stopped)
    with ledger.stopped():
        jids = [in_another_process(caches["ledger.prep_jid"]) for _ in range(3)]
    assert jids == ["20260101120000000000", J, K]


def test_reads_are_the_same_at_each_point_of_a_drain(caches, ledger):
    def answers():
        return [caches[f"ledger.{read}"](jid) for jid in (J, K) for read in ("get_load", "get_jid")]

    call = {"jid": K, "id": "m1", "fun": "f", "return": 1, "tgt": "m1", "tgt_type": "glob"}
    want = [
        {**PUBLISH, "kwargs": {}, "Minions": ["m1", "m2", "m3"]},
        {"m1": {"return": b"\xff", "retcode": 1, "out": "txt"}, "m2": {"return": True}},
        {**call, "Minions": ["m1"]},
        {"m1": {"return": 1}},
    ]
    with harness.drain_held(caches.opts):
        with ledger.stopped():
            caches["ledger.save_load"](J, {**PUBLISH, "key": "k", "kwargs": {"token": "t"}}, ["m1", "m2"])
            assert (caches["ledger.get_jid"](J), caches["ledger.get_endtime"](J)) == ({}, False)
            store(caches, "m1", b"\xff", retcode=1, out="txt")
            store(caches, "m1", "a second answer")
            caches["ledger.save_minions"](J, ["m3"], syndic_id="s1")
            store(caches, "m2")
            caches["ledger.returner"](call)
            assert answers() == want
            end = caches["ledger.get_endtime"](J)
            for read in ("get_load", "get_jid", "get_endtime"):
                with pytest.raises(LedgerError, match="cannot reach the ledger"):
                    caches[f"ledger.{read}"]("from before the outage")
        for entry in harness.spool_of(caches.opts).entries():
            assert answers() == want
            assert caches["ledger.get_load"]("unknown") == {}
            harness.drain_some(caches.opts, [entry])
        assert answers() == want
        assert caches["ledger.get_endtime"](J) == end


def test_no_record_slips_past_a_reader_during_a_drain(caches, ledger):
    with harness.drain_held(caches.opts), ledger.stopped():
        for index in range(300):
            store(caches, f"m{index}")
    while harness.spool_of(caches.opts).has_backlog():
        assert len(caches["ledger.get_jid"](J)) == 300


def test_a_torn_file_costs_only_its_own_record(caches, ledger, caplog):
    with harness.drain_held(caches.opts):
        with ledger.stopped():
            caches["ledger.save_load"](K, PUBLISH, ["m0"])
            for index in range(5):
                store(caches, f"m{index}", "x" * 100)
        publish, _, cut, flipped, emptied, _ = spooled(caches)
        for path in (publish, cut):
            os.truncate(path, 60)
        flipped.write_bytes(flipped.read_bytes().replace(b"xxx", b"xyx", 1))
        os.truncate(emptied, 0)
        unfinished = Path(f"{cut}.part")
        unfinished.write_bytes(b"half")
        os.utime(unfinished, (0, 0))
        assert list(caches["ledger.get_jid"](J)) == ["m0", "m4"]
        with pytest.raises(LedgerError, match="damaged"):
            caches["ledger.get_load"](K)
    harness.drained(caches.opts)
    assert returned(ledger) == ["m0", "m4"]
    assert counts(caches) == {"damaged": 5}
    assert cut.name in caplog.text
    assert (cut.parent.parent / "set-aside" / cut.name).stat().st_size == 60


def test_setting_a_record_aside_does_not_count_the_others_again(tmp_path, ledger, monkeypatch):
    caches = harness.returners(tmp_path / "salt", ledger, **{"ledger.spool_max_bytes": 2 * 20 * 4096})
    spool, aside = harness.spool_of(caches.opts), Path(settings.read(caches.opts).spool_dir, "set-aside")
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))

    def refuse(count):
        listed.clear()
        for _ in range(count):
            spool.refuse("return", J, b"a record", "it is too large")
        return len(os.listdir(aside)), listed.count(str(aside))

    assert refuse(20) == (20, 1)
    assert refuse(1) == (20, 1)
    os.utime(aside, (0, 0))  # as if the clock had ticked before that count
    assert refuse(10) == (20, 0)
    for name in os.listdir(aside)[:5]:
        (aside / name).unlink()
    assert refuse(5) == (20, 1)


def test_a_full_spool_and_a_refused_record_block_nothing(tmp_path, ledger, caplog):
    caches = harness.returners(tmp_path / "salt", ledger, **{"ledger.spool_max_bytes": 5 * 4096})
    with ledger.stopped():
        store(caches, "m" * 1025)
        store(caches, "too large", bytes(5 * 4096))
        store(caches, "odd", object())
        for index in range(6):
            store(caches, f"m{index}")
        assert counts(caches) == {"backlog": 5, "dropped": 3, "refused": 1}
    harness.drained(caches.opts)
    with ledger.stopped():
        store(caches, "room again")
    harness.drained(caches.opts)
    assert returned(ledger) == ["m0", "m1", "m2", "m3", "room again"]
    assert counts(caches) == {"dropped": 3, "refused": 2}
    errors = [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]
    assert sum("is full" in error for error in errors) == 3
    assert sum("limit is 1024" in error for error in errors) == 1


@pytest.mark.parametrize(
    "wrong", [{"ledger.token": "wrong"}, {"ledger.timeout": "soon"}, {"ledger.url": "::"}]
)
def test_a_wrong_setting_loses_nothing(tmp_path, ledger, wrong):
    def mistaken():
        store(harness.returners(tmp_path / "salt", ledger, **{"ledger.url": ledger.tcp, **wrong}), "m1")

    in_another_process(mistaken)
    mended = harness.returners(tmp_path / "salt", ledger)
    assert counts(mended) == {"backlog": 1}
    mended["ledger.clean_old_jobs"]()
    harness.drained(mended.opts)
    assert [event["minion"] for event in ledger.events()] == ["m1"]


def test_a_spool_that_cannot_be_used(tmp_path, ledger, caplog):
    (tmp_path / "file").touch()
    caches = harness.returners(tmp_path / "salt", ledger, **{"ledger.spool_dir": str(tmp_path / "file")})
    store(caches, "m1")
    with ledger.stopped():
        store(caches, "m2")
    assert "check ledger.spool_dir" in caplog.text
    assert caches["ledger.get_load"](J)["id"] == "m1"
    with pytest.raises(LedgerError, match="cannot read the spool"):
        caches["ledger.get_load"](K)


def test_the_spool_is_private_and_has_no_credentials(tmp_path, ledger):
    directory = tmp_path / "spool"
    directory.mkdir(mode=0o755)
    if os.geteuid() == 0:  # root's commands beside a master that is not root
        shutil.chown(directory, "nobody")
    caches = harness.returners(tmp_path / "salt", ledger, **{"ledger.spool_dir": str(directory)})
    with ledger.stopped():
        login = {"key": "SALTS", "kwargs": {"password": "SALTS"}, "arg": ["password=USERS"]}
        caches["ledger.save_load"](J, {**PUBLISH, **login}, ["m1"])
        content = b"".join(harness.files(directory).values())
        assert (b"SALTS" in content, b"USERS" in content) == (False, True)

        def all_private():
            paths = [directory, *directory.rglob("*")]
            return {(path.stat().st_mode & 0o077, path.owner()) for path in paths} == {(0, directory.owner())}

        # The drain's thread may be between making its lock and handing that over.
        harness.until(all_private, "files that only the directory's owner can read")
    harness.drained(caches.opts)
    assert ledger.events()[0]["redacted"] == ["key", "kwargs.password", "arg[0]"]


def test_the_spool_strips_what_the_ledger_strips(caches, ledger):
    envelope = {"fun": "runner.auth.mk_token", "fun_args": ["SECRET"], "return": {"token": "SECRET", "a": 1}}
    loads = [
        {**PUBLISH, "tok": "SECRET", "token": "SECRET", "kwargs": {"key": "SECRET", "password": "SECRET"}},
        {**PUBLISH, "fun": "runner.auth.del_token", "arg": ["SECRET"]},
        {"id": "salt", "return": envelope},
        {"id": "m1", "fun": "pillar.items", "return": {"token": "a result"}, "tok": "SECRET"},
    ]
    for index, load in enumerate(loads):
        assert b"SECRET" not in codec.encode(credentials.blank(load))
        for jid, data in ((f"direct{index}", load), (f"spooled{index}", credentials.blank(load))):
            if "return" in load:
                caches["ledger.returner"]({**data, "jid": jid})
            else:
                caches["ledger.save_load"](jid, {**data, "jid": jid}, [])
    stored = [({**event["data"], "jid": None}, event["redacted"]) for event in ledger.events()]
    assert stored[::2] == stored[1::2]
    assert b"SECRET" not in codec.encode(credentials.blank(envelope))  # as the bus carries it


def test_nocache_results_reach_neither_the_spool_nor_the_ledger(caches, ledger):
    before = caches["ledger.prep_jid"](nocache=True)
    with harness.drain_held(caches.opts):
        with ledger.stopped():
            during = caches["ledger.prep_jid"](nocache=True)
            store(caches, "m1", "hunter2", jid=before)
            assert caches["ledger.get_jid"](before) == {}
        store(caches, "m1", "hunter2", jid=during)  # overtakes its mark
        assert not any(b"hunter2" in path.read_bytes() for path in spooled(caches))
    harness.drained(caches.opts)
    assert "hunter2" not in json.dumps(ledger.events())
    assert [caches["ledger.get_jid"](jid) for jid in (before, during)] == [{}, {}]
