"""The pillar and rollouts, on a real fleet with the example in docs/examples.

The tests share the fleet and run in order: the last one stops a minion.
"""

import json
import os
import signal
import subprocess

import pytest
import yaml

import harness
from fleet import BIN, Fleet

EXAMPLES = (harness.TESTS / "../../docs/examples").resolve()
MINIONS = ["db01", "web01", "web02"]
WITHOUT_A_KEY = [
    {"op": "add_machine", "args": {"machine_id": "keyless"}},
    {"op": "add_service_unit", "args": {"service_id": "prod:app", "unit_id": "u"}},
    {
        "op": "assign_service_unit_to_machine",
        "args": {"service_id": "prod:app", "unit_id": "u", "machine_id": "keyless"},
    },
]


@pytest.fixture(scope="module")
def ledger(shared_ledger):
    return shared_ledger


@pytest.fixture(scope="module")
def fleet(short_root, ledger):
    ledger.json("topology", "apply", EXAMPLES / "fleet.yaml")
    fleet = Fleet(
        short_root / "f",
        MINIONS,
        master_job_cache="ledger",
        ext_pillar=[{"ledger": {}}],
        file_roots={"base": [str(EXAMPLES / "states")]},
        **ledger.settings,
    )
    try:
        fleet.start().wait()
        yield fleet
    finally:
        fleet.stop()


def rollout(fleet, *args, code=0):
    done = fleet.run("salt-run", "--out=json", "ledger.rollout", *args)
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)


def statuses(report):
    return [(service["service"], service["status"]) for service in report["services"]]


def steps(job):
    return [(child["step"], child["job"]["tgt"]) for child in job["children"]]


def written(fleet):
    return {
        f"{p.parents[5].name}:{p.stem}": json.loads(p.read_text()) for p in fleet.root.rglob("example/*.json")
    }


def with_command(ledger, **commands):
    """Apply the example with the command "go", and a service that nothing depends on."""
    file = yaml.safe_load((EXAMPLES / "fleet.yaml").read_text())
    services = file["clusters"]["prod"]["services"]
    services["zoo"] = {"affinity": {"type": "nodes", "values": "db01"}}
    for name, go in commands.items():
        services[name]["commands"] = {"go": go}
    ledger.run("topology", "apply", "-", input=json.dumps(file), check=True)


def shell(script):
    return {"fun": "cmd.run", "arg": [script], "kwarg": {"python_shell": True, "template": "jinja"}}


def test_a_test_run_changes_nothing(fleet, ledger):
    report = rollout(fleet, "start", "test=True", "services=db")
    assert report["services"][0]["steps"][1] == "step 2, test.ping: would run on db01"
    (child,) = ledger.json("job", "show", report["jid"])["children"]
    assert (child["job"]["counts"], written(fleet)) == ({"drifted": 1}, {})


def test_the_example_starts_in_order_with_its_pillar(fleet, ledger):
    report = rollout(fleet, "start", "batch=50%")
    job = ledger.json("job", "show", report["jid"])
    assert (job["status"], len(job["minions"]), "conflict" in job) == ("ok", 1, False)
    assert steps(job) == [
        ("prod:db step 1", ["db01"]),
        ("prod:db step 2", ["db01"]),
        ("prod:app step 1", ["web01"]),
        ("prod:app step 1", ["web02"]),
        ("prod:proxy step 1", ["web01"]),
    ]
    files = written(fleet)
    assert sorted(files) == ["m0:db", "m1:app", "m1:proxy", "m2:app"]
    assert files["m2:app"]["dsn"] == "postgres://db01.example.com:5432/shop"
    assert files["m1:proxy"] == {"backends": ["web01.example.com:8080", "web02.example.com:8080"]}


def test_a_failure_blocks_only_its_dependents(fleet, ledger):
    picky = shell("test {{ grains.id }} = web02")
    with_command(ledger, db="test.ping", app=[picky, "test.ping"], proxy="test.ping", zoo="test.ping")
    report = rollout(fleet, "go", "reverse=True", code=1)
    assert statuses(report) == [
        ("prod:zoo", "ok"),
        ("prod:proxy", "ok"),
        ("prod:app", "failed"),
        ("prod:db", "blocked"),
    ]
    job = ledger.json("job", "show", report["jid"])
    assert (job["status"], steps(job)[-1]) == ("failed", ("prod:app step 2", ["web02"]))
    failing = [s for s in ledger.json("topology", "show")["services"] if s["verdict"] == "failed"]
    assert [(s["name"], s["dependents"]) for s in failing] == [("prod:app", ["prod:proxy"])]


def test_false_fails_a_step_and_a_resume_after_an_edit_repeats_none(fleet, ledger):
    with_command(ledger, db=["test.ping", "test.true"], app="test.false")
    assert rollout(fleet, "go", code=1)["services"][1]["failed"]["web01"] == "the step returned False"
    with_command(ledger, db=["test.version", "test.true"], app="test.true")
    assert "steps of prod:db have changed" in rollout(fleet, "go", "resume=True", code=2)["error"]["message"]
    with_command(ledger, db=["test.ping", "test.version"], app="test.true")
    report = rollout(fleet, "go", "resume=True")
    assert [step for step, _ in steps(ledger.json("job", "show", report["jid"]))[1:]] == [
        "prod:db step 2",
        "prod:app step 1",
    ]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_rollout_resumes(fleet, ledger, tmp_path, stop):
    log, gate = tmp_path / "log", tmp_path / "gate"
    log.touch()
    held = shell(f"echo app >> {log}; for i in $(seq 1200); do test -e {gate} && break; sleep 0.1; done")
    with_command(ledger, db=shell(f"echo db >> {log}"), app=held, proxy=shell(f"echo proxy >> {log}"))
    command = [BIN / "salt-run", "-c", fleet.root / "master", "ledger.rollout", "go"]
    with subprocess.Popen(command, start_new_session=True, stdout=subprocess.PIPE, text=True) as first:
        harness.until(lambda: log.read_text().count("app") == 2, "the second service")
        if stop == signal.SIGKILL:
            assert "is running" in rollout(fleet, "go", "services=db", code=2)["error"]["message"]
        os.killpg(first.pid, stop)
        said = first.communicate(timeout=120)[0]
    if stop == signal.SIGINT:
        assert (first.returncode, "resumes" in said, "Traceback" in said) == (130, True, False)
    with subprocess.Popen([*command, "--out=json"], stdout=subprocess.PIPE) as second:
        resuming = ("job", "list", "--status", "running", "--metadata", "ledger_rollout.resumes")
        harness.until(lambda: ledger.json(*resuming), "the second rollout")
        gate.touch()
        report = json.loads(second.communicate(timeout=120)[0])
    assert (second.returncode, log.read_text().split()) == (0, ["db", "app", "app", "proxy"])
    old, proxy = ledger.json("job", "show", report["jid"])["children"]
    assert (old["jid"], len(old["children"]), proxy["step"]) == (report["resumed"], 2, "prod:proxy step 1")
    assert old["job"]["status"] != "running"


def test_a_missing_minion_blocks_its_dependents(fleet, ledger):
    fleet.stop("m2")
    with_command(ledger, app="test.ping", proxy="test.ping")
    ledger.run("topology", "change", "-", check=True, input=json.dumps(WITHOUT_A_KEY))
    fleet.configure_master(**{**fleet.chosen, "timeout": 5, "gather_job_timeout": 5})
    report = rollout(fleet, "go", code=4)
    assert statuses(report) == [("prod:app", "incomplete"), ("prod:proxy", "blocked")]
    assert sorted(report["services"][0]["missing"]) == ["keyless", "web02"]
