"""What the ledger learns of a spool: the records that it has lost, and its backlog."""

import contextlib
import multiprocessing
import time
from datetime import datetime
from pathlib import Path

import pytest

import harness
from saltext.ledger import settings
from saltext.ledger.breaker import Breaker
from saltext.ledger.errors import LedgerError
from saltext.ledger.gaps import Gaps

J, K = "20260101120000000001", "20260101120000000002"
PUBLISH = {"cmd": "publish", "fun": "test.ping", "arg": [], "tgt": "*", "tgt_type": "glob"}


def store(caches, minion, jid=J, value=True):
    caches["ledger.returner"]({"jid": jid, "id": minion, "fun": "test.ping", "return": value})


def gaps(ledger):
    return ledger.events("--kind", "gap")


def seconds(stamp):
    return datetime.fromisoformat(stamp).timestamp()


def test_dropped_records_show_in_the_log_on_their_job_and_in_the_metrics(tmp_path, ledger):
    caches = harness.returners(tmp_path / "salt", ledger, id="top", **{"ledger.spool_max_bytes": 4096})
    for jid in (J, K):
        caches["ledger.save_load"](jid, PUBLISH, ["m0", "m1", "m2"])
    with ledger.stopped():
        store(caches, "m0")
        began = time.time()
        store(caches, "m1")
        store(caches, "m2")
        ended = time.time()
    harness.drained(caches.opts)

    (event,) = gaps(ledger)
    gap = event["data"]
    assert (event["master"], gap["cause"], gap["count"], gap["jids"]) == ("top", "dropped", 2, [J])
    assert began - 1e-5 <= seconds(gap["from"]) < seconds(gap["until"]) <= ended
    assert "master top lost 2 records" in ledger.run("replay").stdout

    minions = ledger.json("job", "show", J)["minions"]
    assert [minion for minion, part in minions.items() if part.get("gap")] == ["m1", "m2"]
    shown = ledger.run("job", "show", J).stdout
    assert "Gap       master top lost 2 records" in shown
    assert "its return may be among the records that master top lost" in shown
    assert "gaps" not in ledger.json("job", "show", K)
    assert 'ledger_spool_lost_records_total{cause="dropped",master="top"} 2\n' in ledger.metrics()


def test_a_master_reports_its_backlog(tmp_path, ledger):
    caches = harness.returners(tmp_path / "salt", ledger, id="top")
    with harness.drain_held(caches.opts):
        with ledger.stopped():
            store(caches, "m1")
            store(caches, "m2")
        caches["ledger.clean_old_jobs"]()
        assert 'ledger_spool_backlog_records{master="top"} 2\n' in ledger.metrics()
        assert 'ledger_spool_backlog_bytes{master="top"} 8192\n' in ledger.metrics()
    harness.until(lambda: 'backlog_records{master="top"} 0\n' in ledger.metrics(), "the drain's report")


def test_each_drop_of_workers_beside_a_drain_counts_once(tmp_path, ledger):
    opts = harness.master_opts(tmp_path / "salt", ledger)
    notes, sent = Gaps(settings.read(opts)), {}

    def drop(worker):
        for index in range(50):
            notes.add("dropped", f"{worker}-{index}", time.time())

    def send(gap):
        """Take each note twice, as if the first answer were lost."""
        repeat = gap["id"] in sent
        assert sent.setdefault(gap["id"], gap)["count"] == gap["count"]
        if not repeat:
            raise LedgerError("no answer")

    workers = [multiprocessing.get_context("fork").Process(target=drop, args=(n,)) for n in range(4)]
    for worker in workers:
        worker.start()
    while any(worker.is_alive() for worker in workers) or notes.waiting():
        with contextlib.suppress(LedgerError):
            notes.deliver(send)
    assert sum(gap["count"] for gap in sent.values()) == 200
    assert len({jid for gap in sent.values() for jid in gap["jids"]}) == 200


@pytest.mark.parametrize("cause", ["refused", "damaged"])
def test_other_losses_leave_gaps_too(caches, ledger, cause):
    caches["ledger.save_load"](J, PUBLISH, ["m1"])
    if cause == "refused":
        store(caches, "m1", value=object())
    else:
        with harness.drain_held(caches.opts), ledger.stopped():
            store(caches, "m1")
            (record,) = Path(settings.read(caches.opts).spool_dir).glob("records/*.v1")
            record.write_bytes(b"torn")
    harness.drained(caches.opts)
    job = ledger.json("job", "show", J)
    assert [(gap["cause"], gap["count"]) for gap in job["gaps"]] == [(cause, 1)]
    assert job["minions"]["m1"]["gap"]


def test_a_spool_that_cannot_be_written_still_tells_of_its_gap(tmp_path, ledger):
    (tmp_path / "file").touch()
    caches = harness.returners(tmp_path / "salt", ledger, **{"ledger.spool_dir": str(tmp_path / "file")})
    with ledger.stopped():
        store(caches, "m1")
        store(caches, "m2")
    harness.drained(caches.opts)
    assert sum(event["data"]["count"] for event in gaps(ledger)) == 2


def test_a_minion_tells_of_its_own_gap(tmp_path, caches, ledger):
    caches["ledger.save_load"](J, PUBLISH, ["m1", "m2"])
    token = ledger.json("token", "create", "--minion", "m1")["token"]
    own = {"ledger.url": ledger.tcp, "ledger.token": token, "ledger.spool_max_bytes": 1}
    minion = harness.returners(tmp_path / "minion", ledger, id="m1", **own)
    minion.opts["__role"] = "minion"
    with ledger.hung():
        Breaker(settings.read(minion.opts)).open()
        store(minion, "m1")
    harness.drained(minion.opts)
    job = ledger.json("job", "show", J)
    assert [gap["minion"] for gap in job["gaps"]] == ["m1"]
    assert [name for name, part in job["minions"].items() if part.get("gap")] == ["m1"]
