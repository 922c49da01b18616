"""The steps of docs/how-to/migrate.md, with the settings that it gives, on one real fleet.

The tests share the fleet and run in order.
"""

import json
import re
from pathlib import Path

import pytest
import salt.config
import yaml

import harness
from fleet import Fleet

PAGE = (harness.TESTS / "../../docs/how-to/migrate.md").read_text()
MINION = "db-01"
JIDS = {}


def step(title, ledger):
    """Return the settings under a heading of the page."""
    settings = yaml.safe_load(re.search(rf"## \d\. {title}\n.*?<<'EOF'\n(.*?)EOF", PAGE, re.DOTALL)[1])
    return {**settings, "ledger.url": ledger.url}


@pytest.fixture(scope="module")
def ledger(shared_ledger):
    return shared_ledger


@pytest.fixture(scope="module")
def fleet(short_root, ledger):
    fleet = Fleet(short_root / "a", [MINION], {"ledger.url": ledger.url})
    try:
        fleet.start().wait()
        echo(fleet, "before")
        yield fleet
    finally:
        fleet.stop()


def echo(fleet, text):
    JIDS[text], returns = fleet.drive("full_returns", [MINION], text)
    assert returns == {MINION: text}
    return JIDS[text]


def visible(fleet):
    """Return the jobs so far that Salt lists, and whose results it finds."""
    lookups = [("jobs.lookup_jid", [jid], {}) for jid in JIDS.values()]
    listed, *found = fleet.drive("runners", ("jobs.list_jobs", [], {}), *lookups)
    return [
        text for (text, jid), result in zip(JIDS.items(), found) if jid in listed and result == {MINION: text}
    ]


def recorded(ledger, jid):
    return ledger.json("job", "wait", jid, "--timeout", "2m")["minions"][MINION]


def test_trial(fleet, ledger):
    fleet.restart(**step("Trial", ledger))
    assert recorded(ledger, echo(fleet, "trial"))["return"] == "trial"
    assert visible(fleet) == ["before", "trial"]
    assert {event["origin"] for event in ledger.events()} == {"salt:bus"}

    jid, printed = fleet.drive("uncached", MINION, "test.rand_str")
    assert recorded(ledger, jid)["verdict"] == "ok"
    assert printed[MINION]["ret"] not in json.dumps(ledger.events())

    JIDS["large"] = fleet.run("salt", "--async", "*", "cmd.run", "printf %01048577d 0").stdout.split()[-1]
    assert recorded(ledger, JIDS["large"])["trimmed"]


def test_mirror(fleet, ledger):
    fleet.restart(**step("Mirror", ledger))
    assert recorded(ledger, echo(fleet, "mirror"))["master"] == "salt"
    assert visible(fleet) == ["before", "trial", "mirror"]
    assert len(fleet.runner("jobs.lookup_jid", f"'{JIDS['large']}'")[MINION]) == 1048577
    status = fleet.run("salt-run", "--out=json", "ledger.status")
    assert (json.loads(status.stdout)["mirrors"], "Traceback" in status.stderr) == (["local_cache"], False)


def test_import(fleet, ledger):
    report = ledger.json("import", fleet.opts["cachedir"], "--master", "salt")
    assert (report["conflicts"], report["bad"]) == (0, 0)
    assert recorded(ledger, JIDS["before"])["return"] == "before"
    large = recorded(ledger, JIDS.pop("large"))
    assert (len(large["return"]), "trimmed" in large) == (1048577, False)
    assert not any(job.get("conflict") for job in ledger.json("job", "list", "--all", "--limit", 0))


def test_switch(fleet, ledger, monkeypatch):
    """From a cold start, so that one fleet shows a Salt that preload.py has not touched."""
    monkeypatch.setattr(fleet, "cold", True)
    fleet.restart(**step("Switch", ledger))
    echo(fleet, "switch")
    assert visible(fleet) == ["before", "trial", "mirror", "switch"]


def test_a_hung_ledger_makes_no_command_run_twice(fleet, ledger, tmp_path):
    """With the default time-out. Salt's client sends a command again after five seconds."""
    with ledger.hung():
        for _ in range(2):
            assert fleet.salt("*", "cmd.run", f"echo ran >> {tmp_path}/runs") == {MINION: ""}
        jid = echo(fleet, "hung")
    harness.drained(fleet.opts)
    assert (tmp_path / "runs").read_text() == "ran\n" * 2
    assert recorded(ledger, jid)["return"] == "hung"


def test_roll_back(fleet, ledger):
    fleet.restart(**step("Roll back", ledger))
    with ledger.stopped():
        echo(fleet, "back")
        assert visible(fleet) == ["before", "trial", "mirror", "back"]
    assert not harness.spool_of(fleet.opts).has_backlog()
    assert fleet.runner("jobs.lookup_jid", f"'{JIDS['switch']}'", "ext_source=ledger") == {MINION: "switch"}


def test_ext_job_cache_and_an_outage_on_the_minion(fleet, ledger):
    # So that a job which lingers to drain would hold up the next. Not earlier: Salt's queue
    # cuts the suffix off an outage's JID, and a killed minion can leave that queue locked.
    fleet.minion["process_count_max"] = 1
    fleet.restart(ext_job_cache="ledger", **{"ledger.url": ledger.url})
    jid = echo(fleet, "ext")
    assert recorded(ledger, jid)["return"] == "ext"
    assert [(e["origin"], e["master"]) for e in ledger.events("--jid", jid)] == [
        ("salt", "salt"),
        ("salt:minion", "127.0.0.1"),
    ]
    assert fleet.runner("jobs.lookup_jid", f"'{jid}'") == {MINION: "ext"}

    minion = salt.config.minion_config(str(Path(fleet.root, "m0/minion")))
    with ledger.stopped():
        jids = [echo(fleet, f"ext {index}") for index in range(3)]
        harness.until(lambda: len([*harness.spool_of(minion).entries()]) >= 3, "the minion's spool")
    # No later job comes to the minion's aid.
    assert [recorded(ledger, jid)["return"] for jid in jids] == ["ext 0", "ext 1", "ext 2"]
    harness.drained(minion)
