"""Real ledgers, masters and minions on loopback, each under a directory of its own."""

import base64
import contextlib
import datetime
import getpass
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import salt.config
import salt.loader
import yaml

TESTS = Path(__file__).parent
BIN = Path(sys.executable).parent
MINIONS = ["büro pc*1", "db-01", "web01.example.com"]


def until(condition, what, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def unmark(value):
    """Resolve the markers with which JSON holds what it otherwise cannot."""
    if isinstance(value, list):
        return [unmark(item) for item in value]
    if not isinstance(value, dict):
        return value
    markers = {
        "$bytes": base64.b64decode,
        "$float": float,
        "$datetime": datetime.datetime.fromisoformat,
        "$tuple": lambda items: tuple(unmark(items)),
        "$map": lambda pairs: dict(unmark(pairs)),
    }
    if len(value) == 1 and (key := next(iter(value))) in markers:
        return markers[key](value[key])
    return {key: unmark(item) for key, item in value.items()}


class Ledger:
    """A `ledger serve` process."""

    def __init__(self, root):
        self.binary = os.environ["LEDGER_BIN"]  # `make test` builds it
        self.data, self.log = root / "data", root / "ledger.log"
        self.url = f"unix://{self.data}/ledger.sock"
        # No test but those of the time-out may depend on how busy the machine is.
        self.settings = {"ledger.url": self.url, "ledger.timeout": 60}
        self.process = None

    def start(self, *flags):
        with self.log.open("a") as log:
            before = log.tell()
            command = [self.binary, "serve", "--data", self.data, "--listen", "127.0.0.1:0", *flags]
            self.process = subprocess.Popen(command, stderr=log)
        self.tcp = until(lambda: re.search(r"url=(\S+)", self.log.read_text()[before:]), "the ledger")[1]
        self.token = (self.data / "admin.token").read_text()
        return self

    @contextlib.contextmanager
    def hung(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log.read_text()

    def run(self, *args, **kwargs):
        command = [self.binary, "--server", self.url, *map(str, args)]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, **kwargs)

    def json(self, *args, code=0):
        done = self.run("--json", *args)
        assert done.returncode == code, done.stderr
        return json.loads(done.stdout)

    def events(self, *args):
        return [
            json.loads(line) for line in self.run("--json", "replay", *args, check=True).stdout.splitlines()
        ]

    def requests(self):
        """Count the API requests answered so far."""
        with socket.create_connection(("127.0.0.1", int(self.tcp.rpartition(":")[2]))) as conn:
            conn.sendall(
                f"GET /metrics HTTP/1.0\r\nAuthorization: Bearer {self.token.strip()}\r\n\r\n".encode()
            )
            text = conn.makefile().read()
        return sum(map(int, re.findall(r'duration_seconds_count\{.*route="\w+ /v1.*\} (\d+)', text)))


def returners(root, ledger, /, **settings):
    """Load the returners as a master does."""
    return salt.loader.returners(
        master_opts(root, ledger, **settings), {}, whitelist=["ledger", "local_cache"]
    )


def master_opts(root, ledger, /, **settings):
    """Configure a master under root, with MINIONS as its accepted keys."""
    config = {"root_dir": str(root), "job_cache_store_endtime": True, **ledger.settings, **settings}
    root.mkdir(exist_ok=True)
    (root / "master").write_text(yaml.safe_dump(config))
    opts = salt.config.master_config(str(root / "master"))
    Path(opts["cachedir"], "proc").mkdir(parents=True, exist_ok=True)  # as a master would
    keys = Path(opts["pki_dir"], "minions")
    keys.mkdir(parents=True, exist_ok=True)
    for minion in MINIONS:
        (keys / minion).touch()
    return opts


class Fleet:
    """A salt-master and its minions."""

    def __init__(self, root, **master):
        self.root, self.processes = root, {}
        publish, ret = free_ports(2)
        self.common = {
            "user": getpass.getuser(),
            "publish_port": publish,
            "enable_fqdns_grains": False,
            "metadata_server_grains": False,
            "enable_gpu_grains": False,
            "log_level_logfile": "info",
        }
        self.minion = {
            "master": "127.0.0.1",
            "master_port": ret,
            "mine_enabled": False,
            "acceptance_wait_time": 1,
        }
        self._configure(
            "master",
            "master",
            id="salt",
            interface="127.0.0.1",
            ret_port=ret,
            auto_accept=True,
            worker_threads=3,
            timeout=30,
            job_cache_store_endtime=True,
            file_roots={"base": [str(TESTS / "testdata" / "states")]},
            external_auth={"auto": {"alice": [".*", "@runner", "@wheel", "@jobs"]}},
            token_file=str(root / "master" / "token"),
            **master,
        )

    def _configure(self, name, role, **settings):
        home = self.root / name
        home.mkdir(parents=True, exist_ok=True)
        (home / role).write_text(yaml.safe_dump({"root_dir": str(home), **self.common, **settings}))

    def _spawn(self, name, program):
        with (self.root / f"{name}.out").open("a") as out:
            command = [BIN / program, "-c", self.root / name]
            self.processes[name] = subprocess.Popen(command, stdout=out, stderr=out, start_new_session=True)

    def start(self):
        self._spawn("master", "salt-master")
        for index, minion in enumerate(MINIONS):
            self._configure(f"m{index}", "minion", id=minion, **self.minion)
            self._spawn(f"m{index}", "salt-minion")
        return self

    def wait(self):
        def all_answer():
            return self.salt("-t", 3, "*", "test.true") == dict.fromkeys(MINIONS, True)

        for index in range(len(MINIONS)):
            log = self.root / f"m{index}/var/log/salt/minion"
            until(lambda log=log: log.exists() and "ready to receive" in log.read_text(), f"minion {index}")
        until(all_answer, "the minions to answer")

    def stop(self, *names):
        for name in names or list(self.processes):
            process = self.processes.pop(name)
            os.killpg(process.pid, signal.SIGKILL)  # the group that _spawn made
            process.wait()

    def run(self, program, *args, home="master"):
        command = [BIN / program, "-c", self.root / home, *map(str, args)]
        env = {**os.environ, "HOME": str(self.root / home)}
        return subprocess.run(command, capture_output=True, text=True, timeout=180, env=env)

    def salt(self, *args):
        """Run the salt command, and return what it printed for each minion."""
        lines = self.run("salt", "--out=json", "--out-indent=-1", *args).stdout.splitlines()
        return {k: v for line in lines if line.startswith("{") for k, v in json.loads(line).items()}

    def drive(self, action, *args):
        """Run an action of driver.py in a process of its own, as a user's program would."""
        command = [
            sys.executable,
            TESTS / "driver.py",
            self.root / "master" / "master",
            action,
            json.dumps(args),
        ]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])
