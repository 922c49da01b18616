"""Neither the ledger nor its absence hurts a play, and a run that is cut short leaves an honest job."""

import os
import signal
import time

import pytest
from conftest import tasks

QUICK = "- {hosts: web1, tasks: [{name: First, debug: }]}"
# The second task waits for a file.
HELD = """
- name: Roll
  hosts: web
  serial: 1
  tasks:
    - {name: First, debug: , changed_when: true}
    - name: Hold
      shell: touch held; for i in $(seq 1200); do test -e go && break; sleep 0.1; done
      when: inventory_hostname == "web2"
"""


def hold(c):
    c.write("site.yml", HELD)
    process = c.start("ansible-playbook", "site.yml")
    c.until((c.project / "held").exists, "the task that waits")
    return process


def recorder_of(process):
    with open(f"/proc/{process.pid}/task/{process.pid}/children") as file:
        return int(file.read().split()[0])


def assert_cut_short(c):
    job = c.until(lambda: (job := c.job()).get("status") == "incomplete" and job, "the job to end")
    assert [m["verdict"] for m in job["minions"].values()] == ["changed", "missing", "missing"]
    assert job["minions"]["web2"]["reason"] == 'the run was cut short at the task "Hold"'
    assert list(tasks(job, "web2")) == ["First"]
    assert not any(m.get("conflict") for m in job["minions"].values())
    assert len(c.json("job", "list")) == 1 and len(c.json("changes")) == 2
    assert c.json("minion", "show", "web2")["verdict"] == "ok"


def test_a_running_play_shows_its_progress(served):
    process = hold(served)
    held = '3 task results, 2 changed, 0 failed; at the task "Hold"'
    job = served.until(lambda: held in (job := served.job()).get("progress", "") and job, "progress")
    assert (job["status"], job["counts"]) == ("running", {"changed": 1, "pending": 2})
    assert held in served.ledger("job", "show", "last")
    (served.project / "go").touch()
    assert process.wait(120) == 0
    assert served.json("job", "wait", "last")["counts"] == {"changed": 3}
    assert "progress" not in served.job()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_ended_controller_leaves_what_had_finished(served, how):
    process = hold(served)
    os.killpg(process.pid, how)
    process.wait()
    assert_cut_short(served)
    (served.project / "go").touch()


def test_a_run_whose_recorder_died_with_it_is_sent_later(served):
    process = hold(served)
    served.until(lambda: served.job().get("counts", {}).get("changed"), "the first host")
    [journal] = served.spool()
    served.until(lambda: journal.read_text().count('"task":"Hold"') == 2, "the journal")
    assert served.json("ansible", "send") == {"jids": []}
    recorder = recorder_of(process)
    os.kill(recorder, signal.SIGKILL)
    os.killpg(process.pid, signal.SIGKILL)
    (served.project / "go").touch()
    with journal.open("a") as file:
        file.write('{"time": 1, "res')
    jids = served.until(lambda: served.json("ansible", "send")["jids"], "the journal to be free")
    assert jids == [served.job()["jid"]] and not served.spool()
    assert_cut_short(served)


def test_runs_wait_while_the_ledger_is_down_or_hangs(controller):
    c = controller
    c.write("site.yml", QUICK)
    c.env["LEDGER_SERVER"] = f"unix://{c.data}/ledger.sock"
    assert "will be sent later" in " ".join(c.run("ansible-playbook", "site.yml", "-e", "n=1").split())
    server = c.serve()
    c.until(lambda: not c.spool(), "the first run")

    server.send_signal(signal.SIGSTOP)
    assert "does not answer" in " ".join(c.run("ansible-playbook", "site.yml", "-e", "n=2").split())
    server.send_signal(signal.SIGCONT)
    c.until(lambda: not c.spool(), "the second run")
    assert [(j["brief"][-4:], j["counts"]) for j in c.json("job", "list")] == [
        ('"2"}', {"ok": 1}),
        ('"1"}', {"ok": 1}),
    ]


def test_a_run_goes_only_to_the_ledger_that_it_was_meant_for(served):
    served.write("site.yml", QUICK)
    served.run("ansible-playbook", "site.yml", env={**served.env, "LEDGER_SERVER": "http://127.0.0.1:1"})
    served.play("site.yml")
    assert len(served.json("job", "list")) == 1
    other = served.write("other.jsonl", QUICK)
    assert "no journal" in served.ledger("ansible", "send", other, code=2)
    assert other.read_text() == QUICK
    served.until(lambda: served.json("ansible", "send", *served.spool())["jids"], "the journal to be free")
    assert len(served.json("job", "list")) == 2


@pytest.mark.parametrize(
    ("binary", "warning"), [("/no/ledger", "is not recorded"), ("false", "recorder has failed")]
)
def test_a_play_goes_on_without_the_binary(controller, binary, warning):
    controller.write("site.yml", QUICK)
    output = controller.run("ansible-playbook", "site.yml", env={**controller.env, "LEDGER_BIN": binary})
    assert warning in output and "ok=1" in output


def test_a_late_run_keeps_its_place_in_time(served):
    served.write("site.yml", "- {hosts: web1, tasks: [{assert: {that: good is defined}}]}")
    wrong = {**served.env, "LEDGER_SERVER": served.url, "LEDGER_TOKEN": "wrong", "ANSIBLE_HOME": "~/.ansible"}
    assert "token" in served.run("ansible-playbook", "site.yml", env=wrong, code=2)
    late = time.monotonic() + 3
    good = served.play("site.yml", "-e", "good=1")
    served.until(lambda: time.monotonic() > late, "the run to be late")
    served.until(lambda: served.json("ansible", "send", *served.spool())["jids"], "the journal to be free")
    assert [job["status"] for job in served.json("job", "list")] == ["ok", "failed"]
    assert served.job()["jid"] == good["jid"] and served.failing("web1") == []
