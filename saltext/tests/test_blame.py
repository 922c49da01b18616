"""Revisions, corrective changes, retries, notifications and the page, on a real master with git."""

import http.server
import json
import os
import shutil
import subprocess
import threading
import time
from datetime import datetime, timezone

import pytest
import salt.runner

import harness
from fleet import Fleet
from saltext.ledger import revisions, settings

MOTD = """
motd:
  file.managed:
    - name: HOME/{{ grains.id }}.motd
    - contents: TEXT {{ pillar.get('site') }}
"""
BROKEN = "check: {cmd.run: [name: 'echo no such user >&2; false']}\n"
CHECK = "check: {test.succeed_without_changes: []}\n"


def git(directory, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", "-C", directory, *identity, *args], text=True).strip()


def commit(directory, **files):
    directory.mkdir(exist_ok=True)
    git(directory, "init", "--quiet", "--initial-branch=master")
    for name, text in files.items():
        (directory / f"{name}.sls").write_text(text)
    git(directory, "add", "--all")
    git(directory, "commit", "--quiet", "--allow-empty", "--message=next")
    return git(directory, "rev-parse", "HEAD")


@pytest.fixture(scope="module")
def fleet(short_root, shared_ledger):
    commit(short_root / "states", top="base: {'*': [app]}")
    (short_root / "pillar").mkdir()
    (short_root / "pillar/top.sls").write_text("base: {'*': [site]}")
    (short_root / "pillar/site.sls").write_text("site: north")
    fleet = Fleet(
        short_root / "a",
        ["web01", "web02"],
        master_job_cache="ledger",
        gather_job_timeout=2,
        file_roots={"base": [str(short_root / "states")]},
        pillar_roots={"base": [str(short_root / "pillar")]},
        **shared_ledger.settings,
    )
    try:
        fleet.start().wait()
        yield fleet
    finally:
        fleet.stop()


def test_each_change_has_its_revision_and_its_intent(fleet, shared_ledger, short_root):
    states, motd = short_root / "states", MOTD.replace("HOME", str(short_root))

    def change(*args):
        fleet.salt("web01", "state.apply", *args)
        jid = shared_ledger.json("job", "list", "--fun", "state.apply")[0]["jid"]
        found = shared_ledger.json("changes", "--name", "*/web01.motd")[0]
        assert (found["jid"], found["user"]) == (jid, "root")
        return found["intent"], found["revision"]

    first = commit(states, app=motd.replace("TEXT", "one"))
    intent, revision = change()
    assert (intent, revision["states"]["commit"], list(revision["pillar"])) == (
        "intended",
        first,
        ["fingerprint"],
    )

    (short_root / "web01.motd").write_text("by hand\n")
    os.utime(short_root / "pillar/site.sls")
    (states / ".app.sls.swp").write_text("an editor's")
    assert change() == ("corrective", revision)
    assert "-by hand" in shared_ledger.run("changes", "--corrective").stdout
    (states / ".app.sls.swp").unlink()

    (states / "app.sls").write_text(motd.replace("TEXT", "two"))
    intent, dirty = change()
    assert (intent, dirty["states"]["commit"], dirty["states"]["dirty"]) == ("intended", first, True)

    (short_root / "pillar/site.sls").write_text("site: south")
    intent, moved = change()
    assert (intent, moved["states"], moved["pillar"] != dirty["pillar"]) == (
        "intended",
        dirty["states"],
        True,
    )
    assert change("pillar={site: west}")[0] == "intended"
    assert len(fleet.runner("ledger.changes", "corrective=True")) == 1


def test_a_cause_names_the_commit_and_a_retry_ends_it(fleet, shared_ledger, short_root):
    ledger, marker = shared_ledger, short_root / "mended"
    check = "check: {cmd.run: [name: 'test {{ grains.id }} = web01 -o -e MARKER']}".replace(
        "MARKER", str(marker)
    )
    good = commit(short_root / "states", app="check: {cmd.run: [name: 'true']}")
    fleet.salt("*", "state.apply")
    before = ledger.json("job", "show", "last")["jid"]
    bad = commit(short_root / "states", app=check)
    fleet.salt("*", "state.apply", "--metadata={ticket: 7}")
    first = ledger.json("job", "show", "last")["jid"]
    causes = ledger.run("minion", "list", "--failing", "--by-cause").stdout
    assert f"first failed at revision {bad[:12]}, last passed at {good[:12]}" in causes
    assert ledger.run("job", "targets", first, "--failed").stdout == "web02\n"
    assert fleet.runner("ledger.diff", before, first) == ledger.json("job", "diff", before, first) != []

    marker.touch()
    done = fleet.run("salt-run", "--out=json", "ledger.retry", "last")
    again = json.loads(done.stdout)
    assert (done.returncode, again["retried"], list(again["minions"])) == (0, first, ["web02"])
    job = ledger.json("job", "show", again["jid"])
    assert (job["parent"], job["status"], job["metadata"]["ticket"]) == (first, "ok", 7)
    assert [child["jid"] for child in ledger.json("job", "show", first)["children"]] == [again["jid"]]
    assert fleet.runner("ledger.retry", first)["jid"] is None


class Inbox(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def inbox():
    with http.server.HTTPServer(("127.0.0.1", 0), Inbox) as server:
        server.messages = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_a_bad_commit_and_its_fix_make_two_messages(fleet, shared_ledger, short_root, inbox):
    ledger, config = shared_ledger, short_root / "ledger.yaml"
    url = f"http://127.0.0.1:{inbox.server_port}"
    config.write_text(f"notify: [{{name: ops, url: '{url}', group-wait: 2s}}]")
    ledger.stop()
    ledger.start("--config", config)
    sound = "check: {cmd.run: [name: 'true']}\n"
    after = "after: {test.succeed_without_changes: [require: [check]]}\n"

    def roll_out(app):
        revision = commit(short_root / "states", app=app + after)
        assert sorted(fleet.salt("*", "state.apply")) == ["web01", "web02"]
        return revision

    good = roll_out(sound)
    bad = roll_out(BROKEN)
    harness.until(lambda: inbox.messages, "the first message")
    fleet.salt("*", "state.apply")
    with ledger.stopped("--config", config):  # so the fix comes through the spool
        fix = roll_out(sound)
    harness.until(lambda: ledger.json("notify", "list")[0]["sent"] >= 2, "the second message")

    # Messages are in order, so one more cause shows that nothing else was on its way.
    roll_out("check: {test.fail_without_changes: []}\n")
    harness.until(lambda: len(inbox.messages) >= 3, "the last message")
    assert [(m["type"], m["data"]["state"], m["data"]["function"]) for m in inbox.messages] == [
        ("cause.opened", "check", "cmd.run"),
        ("cause.resolved", "check", "cmd.run"),
        ("cause.opened", "check", "test.fail_without_changes"),
    ]
    opened, resolved = (m["data"] for m in inbox.messages[:2])
    assert "no such user" in opened["message"]
    assert f"since revision {bad[:12]}" in opened["summary"]
    assert (resolved["minions"], resolved["count"]) == (["web01", "web02"], 2)
    names = ["last_passed_revision", "revision", "fixed_revision"]
    assert [resolved[name]["states"]["commit"] for name in names] == [good, bad, fix]
    ledger.stop()
    ledger.start()
    roll_out(sound)


def test_a_retry_waits_for_its_job_and_takes_no_local_command(fleet, shared_ledger):
    jid = fleet.run("salt", "--async", "web01", "cmd.shell", "sleep 1; false").stdout.split()[-1]
    assert fleet.runner("ledger.retry", jid)["minions"]["web01"]["verdict"] == "failed"
    shared_ledger.run("run", "--", "false")
    for _ in range(2):  # a refusal does not become the last job
        assert "local command" in fleet.runner("ledger.retry", "last")["error"]["message"]


@pytest.mark.parametrize(
    ("args", "refusal"),
    [
        (["*", "test.retcode", 1, "password=Plum-4-Harbour"], "masked"),
        (["-b", 1, "*", "test.retcode", 1], "batches"),
    ],
)
def test_a_retry_is_refused(fleet, shared_ledger, args, refusal):
    fleet.run("salt", *args)
    done = fleet.run(
        "salt-run", "--out=json", "ledger.retry", shared_ledger.json("job", "wait", "last", code=1)["jid"]
    )
    assert (done.returncode, refusal in json.loads(done.stdout)["error"]["message"]) == (2, True)


def test_a_scheduled_run_has_its_revision_and_keeps_its_keywords_in_a_retry(fleet, shared_ledger, short_root):
    head = commit(short_root / "states", other="other: {test.fail_without_changes: []}")
    job = [
        "function=state.sls",
        "job_args=[other]",
        "job_kwargs={queue: true}",
        "days=1",
        "run_on_start=True",
    ]
    fleet.salt("web01", "schedule.add", "nightly", *job)  # runs once: a second run would be queued, and ok
    jobs = harness.until(lambda: shared_ledger.json("job", "list", "--fun", "state.sls"), "the scheduled run")
    fleet.salt("web01", "schedule.delete", "nightly")
    ran = shared_ledger.json("job", "show", jobs[-1]["jid"])
    assert (ran["schedule"], ran["minions"]["web01"]["revision"]["states"]["commit"]) == ("nightly", head)
    again = fleet.runner("ledger.retry", ran["jid"])
    assert again["minions"] == {"web01": {"verdict": "failed", "reason": "1 of 1 state failed: other"}}


def test_the_page_in_a_browser(fleet, shared_ledger, short_root):
    commit(short_root / "states", app=MOTD.replace("HOME", str(short_root)).replace("TEXT", "shown") + BROKEN)
    (short_root / "web02.motd").write_bytes(b"shown north\r\n")
    fleet.salt("web02", "state.apply", "pillar={site: north}")
    browser = [
        shutil.which("chromium") or "chromium",
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--dump-dom",
    ]
    browser += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    browser += [f"--user-data-dir={short_root}/browser", "--virtual-time-budget=3000"]

    def sees(address):
        return subprocess.run(
            [*browser, address], capture_output=True, text=True, timeout=120, check=True
        ).stdout

    assert "first failed at revision" in sees(shared_ledger.link())
    page = f"{shared_ledger.tcp}/ui/"
    assert "-shown north\\r" in sees(f"{page}find?q={short_root}/web02.motd")
    assert "<mark>no such user</mark>" in sees(f"{page}find?q=NO+SUCH+USER")


def revision_of(opts, **load):
    load = {"fun": "state.apply", "return": {}, **load}
    return revisions.stamped(opts, settings.read(opts), load).get(revisions.KEY)


def test_gitfs_and_git_pillar(tmp_path, ledger):
    states, pillar = tmp_path / "states", tmp_path / "pillar"
    base, data = commit(states, app=CHECK), commit(pillar, top="base: {}")
    git(states, "checkout", "--quiet", "-b", "next")
    branch = commit(states, app=BROKEN)
    settings = {"fileserver_backend": ["gitfs"], "gitfs_remotes": [f"file://{states}"], "pillar_roots": {}}
    settings |= {"ext_pillar": [{"git": [f"master file://{pillar}"]}]}
    settings |= dict.fromkeys(("gitfs_provider", "git_pillar_provider"), "gitpython")
    opts = harness.master_opts(tmp_path / "salt", ledger, **settings)

    def fetched():
        runner = salt.runner.RunnerClient(opts)
        for function in ("fileserver.update", "git_pillar.update"):
            runner.functions[function]()
        return revision_of(opts)

    found = fetched()
    assert (found["states"]["commit"], found["pillar"]["commit"]) == (base, data)
    assert revision_of(opts, fun_args=[{"saltenv": "next"}])["states"]["commit"] == branch
    # A top file may give a minion any environment.
    commit(states)
    moved = fetched()["states"]
    assert (moved["commit"], moved["fingerprint"] != found["states"]["fingerprint"]) == (base, True)


def test_a_run_has_the_revision_at_which_it_began(tmp_path, ledger):
    first = commit(tmp_path / "states", app=CHECK)
    opts = harness.master_opts(tmp_path / "salt", ledger, file_roots={"base": [str(tmp_path / "states")]})
    clean, began = revision_of(opts)["states"], time.time()
    time.sleep(0.05)  # a file's time is coarse
    second = commit(tmp_path / "states", app=BROKEN)
    assert revision_of(opts)["states"]["commit"] == second
    state = {"start_time": "23:59:59.500000", "__run_num__": 0, "duration": 1000 * (time.time() - began)}
    during = revision_of(opts, **{"return": {"a_|-b_|-c_|-d": state}})["states"]
    assert (during["commit"], during["fingerprint"] != clean["fingerprint"]) == (
        f"{first[:12]}..{second[:12]}",
        True,
    )
    assert (
        revision_of(opts, jid=f"{datetime.fromtimestamp(began, timezone.utc):%Y%m%d%H%M%S%f}")["states"]
        == during
    )
    assert revision_of({**opts, "ledger.revisions": False}) is revision_of(opts, fun="test.ping") is None
