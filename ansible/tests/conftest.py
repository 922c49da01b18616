"""Real Ansible on local connections, and a real ledger."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

BIN = Path(sys.executable).parent
# A shell has its background jobs ignore Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def until(condition, what, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


class Controller:
    """A project. The hosts web1, web2 and web3 are this machine, and nothing reaches the host gone."""

    until = staticmethod(until)

    def __init__(self, root, collections):
        self.root, self.project, self.data = root, root / "project", root / "data"
        self.env = {
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "HOME": str(root / "home"),
            "LANG": "C.UTF-8",
            "LEDGER_BIN": os.environ["LEDGER_BIN"],  # `make test` builds it
            "LEDGER_DATA": str(self.data),
            "ANSIBLE_COLLECTIONS_PATH": str(collections),
            "ANSIBLE_CALLBACKS_ENABLED": "jobledger.ansible.ledger",
            "ANSIBLE_LOAD_CALLBACK_PLUGINS": "1",
            "ANSIBLE_INVENTORY": str(self.project / "hosts"),
            "ANSIBLE_GATHERING": "explicit",  # to save time
            "ANSIBLE_PIPELINING": "1",
            "ANSIBLE_REMOTE_TMP": str(root / "tmp"),
        }
        (root / "tmp").mkdir()
        self.processes = []
        self.write(
            "hosts",
            f"""
            gone ansible_connection=ssh ansible_host=127.0.0.1 ansible_port=1
            [web]
            web[1:3] ansible_connection=local ansible_python_interpreter={sys.executable}
            """,
        )

    def write(self, name, text):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def start(self, *command, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        options = {
            "cwd": self.project,
            "env": self.env,
            "text": True,
            "start_new_session": True,
            **pipes,
            **options,
        }
        self.processes.append(subprocess.Popen(list(map(str, command)), **options))
        return self.processes[-1]

    def run(self, *command, code=0, **options):
        process = self.start(*command, **options)
        output = process.communicate(timeout=240)[0]
        assert code in (None, process.returncode), output
        return output

    def record(self, *command, **options):
        """Run Ansible. The ledger then has the run, unless Ansible says that the machine was too busy."""
        waiting, output = set(self.spool()), self.run(*command, **options)
        if "the ledger is slow" in output:
            until(lambda: set(self.spool()) <= waiting, "the run")
        else:
            assert "WARNING" not in output, output
        return output

    def play(self, *args, code=None, **options):
        """Run a playbook, and return its job once that is seen to agree with Ansible's recap."""
        output = self.record("ansible-playbook", *args, code=code, **options)
        job = self.job()
        recap = re.findall(r"^(\S+) +: (ok=.*)", output, re.MULTILINE)
        assert recap, output
        for host, columns in recap:
            n = {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", columns)}
            changed = "drifted" if "--check" in args else "changed"
            verdicts = [("failed", "failed"), ("unreachable", "missing"), ("changed", changed)]
            assert job["minions"][host]["verdict"] == next((v for c, v in verdicts if n[c]), "ok"), output
            statuses = [task["__task__"].get("status") for task in tasks(job, host).values()]
            for status in ("skipped", "ignored", "rescued"):
                assert statuses.count(status) == n[status], (host, status, output)
        return job

    def ledger(self, *args, **options):
        return self.run(self.env["LEDGER_BIN"], *args, **options)

    def json(self, *args):
        return json.loads(self.ledger("--json", *args, code=None))

    def job(self):
        return self.json("job", "show", "last")

    def failing(self, host):
        return sorted(f["state"] for f in self.json("minion", "show", host)["failing"])

    def serve(self, *flags):
        log = self.root / "serve.log"
        with log.open("w") as file:
            server = self.start(
                self.env["LEDGER_BIN"], "serve", "--listen", "127.0.0.1:0", *flags, stdout=file
            )
        self.url = until(lambda: re.search(r"url=(\S+)", log.read_text()), "the ledger")[1]
        return server

    def spool(self):
        return list((self.root / "home").glob(".ansible/ledger/*/*.jsonl"))


def tasks(job, host):
    """Return a host's tasks by their ids."""
    return {task["__id__"]: task for task in (job["minions"][host]["return"] or {}).values()}


@pytest.fixture(scope="session")
def collections(tmp_path_factory):
    path = tmp_path_factory.mktemp("collections")
    command = [
        BIN / "ansible-galaxy",
        "collection",
        "install",
        "--offline",
        "-p",
        path,
        Path(__file__).parents[1],
    ]
    env = {"HOME": str(path), "LANG": "C.UTF-8"}
    subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL, env=env)
    return path


@pytest.fixture
def controller(tmp_path, collections):
    """Each command opens the ledger itself, unless the test serves it."""
    c = Controller(tmp_path, collections)
    yield c
    for journal in c.spool():  # so that no recorder lingers
        journal.unlink()
    for process in c.processes:
        if process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture
def served(controller):
    controller.server = controller.serve()
    return controller
