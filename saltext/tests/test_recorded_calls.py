"""The calls that a real master made, played into the ledger and into local_cache."""

import copy
from datetime import datetime, timezone

import pytest
from salt.exceptions import CommandExecutionError

import harness

STARTED = datetime.now(timezone.utc)

# The deliberate differences; docs/reference/salt.md lists them.
REUSED_JID = "20260101000000000002"
CRASH = "local_cache cannot read back a load that has no target"


def play(caches, name):
    def ask(fn, *args):
        try:
            return caches[f"{name}.{fn}"](*args)
        except CommandExecutionError:
            return CRASH

    answers, jids = [], set()
    for call in harness.recorded_calls():
        fn, args, kwargs = call["fn"], call["args"], call["kwargs"]
        if fn == "prep_jid":
            kwargs["passed_jid"] = call["result"]
            jids.add(call["result"])
        elif fn in ("save_load", "returner"):
            load = args[0] if fn == "returner" else args[1]
            jids.add(load["jid"])
            # salt.utils.job.store_job spares local_cache, and no other, a second load.
            if (
                (name, fn) == ("local_cache", "save_load")
                and "return" in load
                and ask("get_load", load["jid"])
            ):
                continue
        elif fn in ("get_fun", "get_minions"):  # local_cache lacks them
            continue
        answer = caches[f"{name}.{fn}"](*args, **kwargs)
        if fn.startswith("get_"):
            answers.append((fn, args, copy.deepcopy(answer)))
    for jid in sorted(jids):
        answers += [(fn, [jid], ask(fn, jid)) for fn in ("get_load", "get_jid", "get_endtime")]
    answers.append(("get_jids", [], caches[f"{name}.get_jids"]()))
    for args in ([1], [7], [7, False], [1000], [1000, False], [0]):
        answers.append(("get_jids_filter", args, caches[f"{name}.get_jids_filter"](*args)))
    return answers


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    root = tmp_path_factory.mktemp("calls")
    ledger = harness.Ledger(root).start()
    try:
        caches = harness.returners(root / "salt", ledger)
        yield caches, play(caches, "ledger"), play(caches, "local_cache")
    finally:
        ledger.stop()


def only_minions_sent():
    """JIDs of returns that a minion sent straight to the returner, and no master stored."""
    calls = harness.recorded_calls()
    loads = {call["args"][0] for call in calls if call["fn"] == "save_load"}
    return {call["args"][0]["jid"] for call in calls if call["fn"] == "returner"} - loads


STAMPS = {
    (c["args"][0]["jid"], c["args"][0].get("_stamp"))
    for c in harness.recorded_calls()
    if c["fn"] == "returner"
}


def assert_same_end(jid, ours, theirs):
    """Ours is the stamp that Salt put on a return just after it took the time for theirs."""
    if not theirs:
        assert ours == theirs
        return
    ours, theirs = (datetime.strptime(f"{text}Z", "%Y, %b %d %H:%M:%S.%f%z") for text in (ours, theirs))
    stamped = (jid, f"{ours:%Y-%m-%dT%H:%M:%S.%f}") in STAMPS and ours >= theirs
    just_played = (jid, None) in STAMPS and STARTED <= ours <= datetime.now(timezone.utc)
    assert stamped or just_played, jid


def test_every_read_answers_as_local_cache_does(played):
    _, ours, theirs = played
    extra = only_minions_sent()
    assert len(ours) == len(theirs) > 300
    assert 0 < len(extra) < 5
    for (fn, args, got), (_, _, want) in zip(ours, theirs):
        if fn == "get_jids_filter":
            assert [job["JID"] for job in got] == sorted(job["JID"] for job in got)
            got, want = ({job["JID"]: job for job in jobs} for jobs in (got, want))
        if fn.startswith("get_jids"):
            got = {jid: job for jid, job in got.items() if jid not in extra}
            assert got.keys() == want.keys(), (fn, args)
            for jid in got.keys() - {REUSED_JID}:
                assert_same_end(jid, got[jid].pop("EndTime", None), want[jid].pop("EndTime", None))
                assert harness.masked(repr(sorted(want[jid].items()))) == repr(sorted(got[jid].items()))
        elif args[0] in extra:
            assert got and not want
        elif want == CRASH:
            assert (fn, got["schedule"]) == ("get_load", "tick")
        elif fn == "get_endtime":
            assert_same_end(args[0], got, want)
        elif fn == "get_jid":
            # repr also compares key order, and takes NaN as equal to itself.
            for minion in got.keys() | want.keys():
                assert got[minion].keys() == want[minion].keys()
                stored = harness.without_copy(want[minion])
                assert all(repr(got[minion][key]) == repr(stored[key]) for key in got[minion]), args
        elif args != [REUSED_JID]:
            if "return" in want:
                got.pop("_stamp", None), want.pop("_stamp", None)
            assert repr(got) == harness.masked(repr(harness.without_copy(want))), args


def test_a_reused_jid_keeps_its_first_load(played):
    caches = played[0]
    ours, theirs = caches["ledger.get_load"](REUSED_JID), caches["local_cache.get_load"](REUSED_JID)
    assert theirs["arg"] == ["second"]
    assert ours["arg"] != ["second"]
    assert ours["Minions"] == theirs["Minions"] == harness.MINIONS


def test_latest_returns_and_minions(played):
    caches = played[0]
    assert caches["ledger.get_minions"]() == sorted([*harness.MINIONS, "salt"])
    want = {}
    for call in harness.recorded_calls():
        if call["fn"] == "returner" and call["args"][0]["fun"] == "test.ping":
            want[call["args"][0]["id"]] = call["args"][0]
    assert caches["ledger.get_fun"]("test.ping") == want
    assert caches["ledger.get_fun"]("no.such") == {}
