"""Times one playbook without a callback, with the ledger's and with ARA's, and measures what each stores.

`make bench-ansible` runs it. The runs take turns, since the machine's speed drifts.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BIN = Path(sys.executable).parent


def playbook(tasks: int) -> list[dict[str, object]]:
    """Most tasks run no module, so they are as fast as Ansible gets, and a callback's cost shows most."""
    kinds: list[dict[str, object]] = [
        {"debug": {"msg": "{{ inventory_hostname }} is fine"}},
        {"assert": {"that": "inventory_hostname is defined"}},
        {"set_fact": {"step": "{{ inventory_hostname }}"}},
        {"debug": {"msg": "never"}, "when": "inventory_hostname is undefined"},
    ]
    listed = [{"name": f"Step {i}", **kinds[i % len(kinds)]} for i in range(tasks - 1)]
    listed.append({"name": "Run a command", "command": "echo {{ inventory_hostname }}"})
    return [{"hosts": "all", "gather_facts": False, "tasks": listed}]


def size(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


def main(root: Path, hosts: int, tasks: int, rounds: int) -> None:
    ledger = os.environ["LEDGER_BIN"]
    env = {
        "PATH": f"{BIN}:{os.environ['PATH']}",
        "HOME": str(root),
        "LANG": "C.UTF-8",
        "LEDGER_BIN": ledger,
        "LEDGER_DATA": str(root / "ledger"),
        "ARA_BASE_DIR": str(root / "ara"),
        "ANSIBLE_PIPELINING": "1",
    }

    def run(*command: str, **more: str) -> str:
        options = {"cwd": root, "env": {**env, **more}, "stdin": subprocess.DEVNULL}
        return str(subprocess.check_output(command, text=True, **options)).strip()  # type: ignore[call-overload]

    (root / "site.yml").write_text(json.dumps(playbook(tasks)))
    host = f"ansible_connection=local ansible_python_interpreter={sys.executable}"
    (root / "hosts").write_text("".join(f"web{i:03} {host}\n" for i in range(hosts)))
    run("ansible-galaxy", "collection", "install", "--offline", str(Path(__file__).resolve().parents[1]))
    variants = {
        "bare": {},
        "ledger": {"ANSIBLE_CALLBACKS_ENABLED": "jobledger.ansible.ledger"},
        "ara": {"ANSIBLE_CALLBACK_PLUGINS": run("python", "-m", "ara.setup.callback_plugins")},
    }
    # One host first, so that neither the databases' creation nor their empty size counts.
    for more in variants.values():
        run("ansible-playbook", "-i", "hosts", "site.yml", "--limit", "web000", **more)
    run(ledger, "archive")
    empty = {name: size(root / name) for name in ("ledger", "ara")}

    seconds: dict[str, list[float]] = {name: [] for name in variants}
    for turn in range(rounds):
        # ARA runs once, since it takes so much longer that no drift could hide that.
        for name in (["ledger", "bare"] if turn % 2 else ["bare", "ledger"]) + ["ara"] * (turn == 0):
            began = time.monotonic()
            run("ansible-playbook", "-i", "hosts", "site.yml", **variants[name])
            seconds[name].append(time.monotonic() - began)
    for name, each in seconds.items():
        ratio = statistics.median(each) / statistics.median(seconds["bare"])
        print(f"{name}: {ratio:.3f} times the bare run; seconds: {' '.join(f'{s:.1f}' for s in each)}")

    jobs = json.loads(run(ledger, "job", "list", "--json", "--limit", str(rounds)))
    assert [job["counts"] for job in jobs] == [{"changed": hosts}] * rounds, jobs

    def report(name: str, when: str) -> None:
        grown = size(root / name) - empty[name]
        print(f"{name}{when}: {grown / (hosts * tasks * len(seconds[name])):.1f} bytes for each task result")

    report("ara", "")
    report("ledger", ", before archiving")
    run(ledger, "archive")
    report("ledger", ", archived")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in {"--hosts": 50, "--tasks": 50, "--rounds": 5}.items():
        parser.add_argument(option, type=int, default=default)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
