"""The ways into the ledger beside master_job_cache, on two real masters that share it.

Master "top" has the syndic "edge" below it. That one's master has one minion,
and uses the ledger as its job cache and its event returner, as top does.
"""

import json
import secrets

import pytest
import salt.version

import harness
from fleet import BIN, Fleet

MINION = "büro pc*1"


@pytest.fixture(scope="module")
def ledger(shared_ledger):
    return shared_ledger


@pytest.fixture(scope="module")
def masters(short_root, ledger):
    both = {"master_job_cache": "ledger", "event_return": "ledger", **ledger.settings}
    top = Fleet(short_root / "t", [], id="top", order_masters=True, syndic_wait=2, **both)
    above = {"syndic_master": "127.0.0.1", "syndic_master_port": top.ret_port}
    edge = Fleet(short_root / "e", [MINION], ledger.settings, id="edge", **above, **both)
    edge.configure("master", "minion", id="edge", **{**top.minion, "publish_port": top.publish_port})
    try:
        top.start()
        edge.start().wait()
        yield top, edge
    finally:
        top.stop()
        edge.stop()


@pytest.fixture(scope="module")
def syndic(masters):
    if salt.version.__version__ == "3008.4":
        pytest.skip("this release's syndic hangs at its start and forwards no return, with any job cache")
    top, edge = masters
    edge.spawn("syndic", BIN / "salt-syndic", home="master")
    harness.until(lambda: top.salt("-t", 3, "b*", "test.true") == {MINION: True}, "the syndic")


def settled(edge, ledger, fun):
    """Return the last job of a function and its events, once every route has had its turn."""
    # The bus keeps its order, and a runner's start reaches the ledger by no other route.
    mark = secrets.token_hex(4)
    edge.run("salt-run", "test.arg", f"x{mark}")
    harness.until(
        lambda: any(e["kind"] == "publish" and mark in json.dumps(e) for e in ledger.events()), "the bus"
    )
    jid = ledger.json("job", "list", "--fun", fun)[0]["jid"]
    return ledger.json("job", "wait", jid), ledger.events("--jid", jid)


def returns(events):
    return [event for event in events if event["kind"] == "return"]


def test_a_return_by_three_routes_counts_once(masters, ledger):
    """Row 5: https://github.com/saltstack/salt/issues/22171"""
    edge = masters[1]
    assert edge.salt("--return", "ledger", "*", "state.single", "test.nop", "name=x")
    job, events = settled(edge, ledger, "state.single")
    assert (job["status"], job["masters"], "conflict" in job) == ("ok", ["edge"], False)
    (event,) = returns(events)
    assert event["data"]["out"] == "highstate"
    assert edge.drive("returner", "get_load", job["jid"])["cmd"] == "publish"
    assert "returner threw" not in edge.log()


def assert_whole(edge, ledger):
    job, events = settled(edge, ledger, "cmd.run")
    result = job["minions"][MINION]
    assert (result["return"] == "0" * 2_400_000, result.keys() & {"trimmed", "conflict"}) == (True, set())
    assert not any(".conflict." in event["subject"] for event in events)


def test_a_trimmed_copy_never_beats_the_whole(masters, ledger):
    """Row 22: https://github.com/saltstack/salt/issues/18518"""
    assert masters[1].salt("*", "cmd.run", "printf %02400000d 0") == {MINION: "VALUE_TRIMMED"}
    assert_whole(masters[1], ledger)


def test_one_job_on_two_masters(masters, ledger):
    """Rows 4 and 6: https://github.com/saltstack/salt/issues/66776 and 69214"""
    top, edge = masters
    jid = "20260101120000000001_4242"
    for master in (edge, top):
        master.drive("publish", "b*", "test.false", jid)
    job, events = settled(edge, ledger, "test.false")
    assert (job["jid"], job["masters"], "conflict" in job, len(returns(events))) == (
        jid,
        ["edge", "top"],
        False,
        1,
    )
    for master in masters:
        listed = master.runner("jobs.list_job", f"'{jid}'")
        assert (listed["Target"], listed["Minions"], list(listed["Result"])) == ("b*", [MINION], [MINION])


def test_one_jid_for_two_jobs_on_two_masters(masters, ledger):
    """Row 7: https://github.com/saltstack/salt/pull/42752"""
    jid = "5b3d40a11db08fbfdce5a756552d2080e1268272"
    for master, fun in zip(masters, ("test.ping", "test.version")):
        master.drive("publish", "nobody" if master is masters[0] else "*", fun, jid)
    job = harness.until(lambda: (j := ledger.json("job", "show", jid)).get("conflict") and j, "the collision")
    assert (job["fun"], job["masters"]) == ("test.ping", ["edge", "top"])
    calls = {(e["master"], e["data"]["fun"]) for e in ledger.events("--jid", jid) if e["kind"] == "publish"}
    assert calls >= {("top", "test.ping"), ("edge", "test.version")}


def test_only_job_events_are_kept(masters, ledger):
    edge = masters[1]
    assert edge.salt("*", "event.send", "my/own/tag", "{text: not a job}") == {MINION: True}
    _, events = settled(edge, ledger, "event.send")
    others = [event for event in ledger.events() if event not in events]
    assert "not a job" not in json.dumps([e for e in others if "find_job" not in str(e["data"].get("fun"))])
    assert edge.runner("ledger.status")["refused"] == 0


def test_a_job_through_a_syndic_is_one_job(masters, syndic, ledger):
    top, edge = masters
    login = ["-a", "auto", "--username", "alice", "--password", "x"]
    assert top.salt(*login, "b*", "test.echo", "hello") == {MINION: "hello"}
    job, events = settled(edge, ledger, "test.echo")
    assert (job["user"], job["masters"], job["status"], "conflict" in job) == (
        "alice",
        ["edge", "top"],
        "ok",
        False,
    )
    assert job["minions"][MINION]["syndic"] == "edge"
    assert len(returns(events)) == 1
    assert {event["master"] for event in events} == {"edge", "top"}
    listed = top.runner("jobs.list_job", f"'{job['jid']}'")
    assert (listed["Target"], listed["User"], listed["Minions"]) == ("b*", "alice", [MINION])


def test_a_syndic_is_not_missing_for_having_no_minion(masters, syndic, ledger):
    assert masters[0].salt("-t", 3, "*", "test.arg_repr").keys() == {MINION}
    job, _ = settled(masters[1], ledger, "test.arg_repr")
    assert list(job["minions"]) == [MINION]
    assert masters[0].drive("listed", MINION, "test.kwarg") == [MINION]
    assert settled(masters[1], ledger, "test.kwarg")[0]["counts"] == {"ok": 1}


def test_a_syndic_forwards_returns_of_a_job_that_it_cannot_look_up(masters, syndic, ledger):
    top, edge = masters
    with harness.outage_with_a_full_spool(ledger, edge.opts):
        assert top.salt("-t", 10, "b*", "test.echo", "outage") == {MINION: "outage"}
    harness.drained(top.opts)
    job = ledger.json("job", "wait", ledger.json("job", "list", "--fun", "test.echo")[0]["jid"])
    assert job["minions"][MINION]["return"] == "outage"


def test_a_syndic_forwards_a_trimmed_copy(masters, syndic, ledger):
    assert masters[0].salt("b*", "cmd.run", "printf %02400000d 0") == {MINION: "VALUE_TRIMMED"}
    assert_whole(masters[1], ledger)
