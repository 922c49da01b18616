"""`salt-run ledger.*`, which must answer as the ledger command does."""

import json
import socket
import time
from pathlib import Path

import pytest

import harness
import warm
from fleet import BIN
from saltext.ledger import retry
from saltext.ledger.errors import LedgerError

BROKEN = {"a_|-b_|-c_|-d": {"result": False, "comment": "no", "changes": {"retcode": 1}}}
OLD = "2020-01-01T00:00:00"
EVENTS = [
    ("gone/new", {"fun": "test.ping", "tgt": "db*", "minions": ["db"], "_stamp": OLD}),
    ("erased/new", {"fun": "test.ping", "minions": []}),
    ("slow/new", {"fun": "test.sleep", "minions": ["db"]}),
    ("good/new", {"fun": "test.ping", "minions": ["web"], "metadata": {"ticket": {"id": 7}}}),
    ("good/ret/web", {"return": True}),
    (
        "20260101120000000001/new",
        {"fun": "state.apply", "user": "alice", "minions": ["db", "web"], "_stamp": "2021-01-01T00:00:00"},
    ),
    ("20260101120000000001/ret/web", {"return": BROKEN}),
    ("20260101120000000001/ret/db", {"return": {}}),
]


@pytest.fixture(scope="module")
def ledger(short_root):
    server = harness.Ledger(short_root).start()
    server.run(
        "import",
        "-",
        input="".join(f"salt/job/{tag}\t{json.dumps(data)}\n" for tag, data in EVENTS),
        check=True,
    )
    server.run("erase", "erased", "--reason", "a test", check=True)
    opts = harness.master_opts(short_root / "up", server, master_job_cache="ledger", **harness.THRIFT)
    nowhere = {"ledger.url": f"unix://{short_root}/none.sock"}
    harness.master_opts(short_root / "down", server, **nowhere, **harness.THRIFT)
    # Salt 3008 spins for a second over each event that finds no bus.
    Path(opts["sock_dir"]).mkdir(parents=True, exist_ok=True)
    with socket.create_server(
        f"{opts['sock_dir']}/master_event_pull.ipc", family=socket.AF_UNIX, backlog=999
    ):
        yield server
    server.stop()


def salt_run(config, *args):
    done = warm.run([BIN / "salt-run", "-c", config, "--out=json", *args])
    return json.loads(done.stdout), done.returncode


@pytest.mark.parametrize(
    ("call", "command", "code"),
    [
        ("jobs", "job list", 0),
        (
            "jobs function=state.* user=alice status=failed until=2h",
            "job list --fun state.* --status failed",
            0,
        ),
        ("jobs fun=test.* minion=db limit=1", "job list --fun test.* --minion db --limit 1", 0),
        ('jobs metadata={"ticket":{"id":7}}', "job list --metadata ticket.id=7", 0),
        ("job last", "job show good", 0),
        ("job 20260101120000000001 failed=True", "job show 20260101120000000001 --failed", 1),
        ("wait good", "job show good", 0),
        ("wait 20260101120000000001", "job show 20260101120000000001", 1),
        ("wait gone", "job show gone", 4),
        ("wait slow timeout=0.3", "job show slow", 4),
        ("minion web", "minion show web", 0),
        ("changes name=c* since=2020-01-01", "changes --name c*", 0),
        ("states failing=True flapping=True", "state list --failing", 0),
        ("state b", "state show b", 0),
        ('search "NO" fun=state.*', "search no", 0),
        ("diff 20260101120000000001 minion=web", "job diff 20260101120000000001 good --minion web", 0),
        ("targets gone missing=True", "job targets gone --missing", 0),
    ],
)
def test_answers(ledger, short_root, call, command, code):
    answer, got = salt_run(short_root / "up", *f"ledger.{call}".split())
    assert got == code
    if code:
        assert answer.pop("retcode") == code
    assert answer
    assert answer == ledger.json(*command.split())


@pytest.mark.parametrize(
    ("config", "call", "kind", "code"),
    [
        ("up", "job 0123456789", "not_found", 3),
        ("up", "wait nosuch timeout=0.2", "not_found", 3),
        ("up", "wait erased timeout=1h", "not_found", 3),
        ("up", "minion nobody", "not_found", 3),
        ("up", "jobs status=done", "invalid", 2),
        ("up", "search [1]", "invalid", 2),
        ("up", "state nosuch", "not_found", 3),
        ("down", "jobs", "unavailable", 5),
    ],
)
def test_failures(ledger, short_root, config, call, kind, code):
    answer, got = salt_run(short_root / config, *f"ledger.{call}".split())
    assert (answer["error"]["kind"], got) == (kind, code)


def test_salts_own_lists_have_no_job_of_ansible(tmp_path):
    server = harness.Ledger(tmp_path).start()
    try:
        lines = [
            {"start": {"playbook": "/site.yml", "args": ["site.yml"]}},
            {"batch": {"hosts": ["host"]}},
            {"end": {}},
        ]
        journal = "".join(json.dumps({"time": time.time(), **line}) + "\n" for line in lines)
        (tmp_path / "run.jsonl").write_text(journal)
        [jid] = server.json("ansible", "send", tmp_path / "run.jsonl")["jids"]
        caches = harness.returners(tmp_path / "salt", server)
        assert [job["source"] for job in server.json("job", "list")] == ["ansible"]
        assert (caches["ledger.get_jids"](), caches["ledger.get_jids_filter"](9)) == ({}, [])
        assert (caches["ledger.get_load"](jid), caches["ledger.get_minions"]()) == ({}, [])
        with pytest.raises(LedgerError, match="Ansible ran it"):
            retry.retry(caches.opts, jid, force=False)
    finally:
        server.stop()
