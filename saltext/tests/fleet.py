"""Real masters, syndics and minions on loopback, each under a directory of its own."""

import contextlib
import fcntl
import getpass
import json
import os
import signal
import sys
from pathlib import Path

import salt.config
import yaml

import warm
from harness import MINIONS, TESTS, THRIFT, free_ports, is_free, until

BIN = Path(sys.executable).parent


class Fleet:
    """A salt-master and its minions."""

    def __init__(self, root, minions=MINIONS, minion=None, **master):
        self.root, self.minions, self.processes = root, minions, {}
        self.cold = False  # whether programs start from nothing, past warm.py
        self.storing = root / "storing.lock"  # see master.py
        self.publish_port, self.ret_port = free_ports(2)
        self.common = {
            "user": getpass.getuser(),
            "publish_port": self.publish_port,
            "log_level_logfile": "info",
            **THRIFT,
        }
        self.minion = {
            "master": "127.0.0.1",
            "master_port": self.ret_port,
            "mine_enabled": False,
            "acceptance_wait_time": 1,
            # A minion hands its return to its own bus first, which would trim a large one.
            "max_event_size": 64 << 20,
            "recon_default": 100,
            "recon_max": 200,
            "random_reauth_delay": 1,
            **(minion or {}),
        }
        self.configure_master(**master)

    def configure_master(self, **master):
        self.chosen = master
        usual = {
            "id": "salt",
            "interface": "127.0.0.1",
            "ret_port": self.ret_port,
            "auto_accept": True,
            "worker_threads": 3,
            "timeout": 30,
            "job_cache_store_endtime": True,
            "file_roots": {"base": [str(TESTS / "testdata" / "states")]},
            "external_auth": {"auto": {"alice": [".*", "@runner", "@wheel", "@jobs"]}},
            "token_file": str(self.root / "master" / "token"),
        }
        self.configure("master", "master", **{**usual, **master})
        self.opts = salt.config.master_config(str(self.root / "master" / "master"))

    def configure(self, name, role, **settings):
        home = self.root / name
        home.mkdir(parents=True, exist_ok=True)
        (home / role).write_text(yaml.safe_dump({"root_dir": str(home), **self.common, **settings}))

    def spawn(self, name, program, home=None):
        command = [program, "-c", self.root / (home or name)]
        with (self.root / f"{name}.out").open("a") as out:
            self.processes[name] = warm.start(
                command, out, out, {"STORING_LOCK": str(self.storing)}, self.cold
            )

    def start(self):
        self.spawn("master", TESTS / "master.py")
        for index, minion in enumerate(self.minions):
            self.configure(f"m{index}", "minion", id=minion, **self.minion)
            self.spawn(f"m{index}", BIN / "salt-minion")
        return self

    def log(self, name="master"):
        path = self.root / name / "var/log/salt" / ("master" if name == "master" else "minion")
        return path.read_text() if path.exists() else ""

    def wait(self):
        def all_answer():
            return self.salt("-t", 3, "*", "test.true") == dict.fromkeys(self.minions, True)

        for index in range(len(self.minions)):
            until(lambda index=index: "ready to receive" in self.log(f"m{index}"), f"minion {index}")
        until(all_answer, "the minions to answer")
        assert self.storing.exists(), "this Salt stores returns past master.py"

    def await_stores(self):
        """Wait until the job cache has had every return that has been on the bus."""

        def idle():
            with contextlib.suppress(BlockingIOError), self.storing.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True

        until(lambda: not self.storing.exists() or idle(), "the master to store its returns")

    def restart(self, **master):
        """Restart with other settings. The minions restart too, which is quicker than their reconnecting."""
        self.await_stores()
        self.stop()
        for stale in [*self.root.glob("*/var/log/salt/minion"), *self.root.glob("*/var/run/**/*.pid")]:
            stale.unlink()
        until(lambda: is_free(self.publish_port) and is_free(self.ret_port), "the master's ports")
        self.configure_master(**master)
        self.start().wait()

    def stop(self, *names):
        for name in names or list(self.processes):
            process = self.processes.pop(name)
            os.killpg(process.pid, signal.SIGKILL)  # the group that spawn made
            process.wait()

    def run(self, program, *args, home="master"):
        done = warm.run([BIN / program, "-c", self.root / home, *args], self.cold, HOME=str(self.root / home))
        self.await_stores()
        return done

    def salt(self, *args):
        """Run the salt command, and return what it printed for each minion."""
        lines = self.run("salt", "--out=json", "--out-indent=-1", *args).stdout.splitlines()
        return {k: v for line in lines if line.startswith("{") for k, v in json.loads(line).items()}

    def runner(self, *args):
        return json.loads(self.run("salt-run", "--out=json", *args).stdout)

    def drive(self, action, *args):
        """Run an action of driver.py in a process of its own, as a user's program would."""
        done = warm.run(
            [TESTS / "driver.py", self.root / "master/master", action, json.dumps(args)], self.cold
        )
        assert done.returncode == 0, done.stderr
        self.await_stores()
        return json.loads(done.stdout.splitlines()[-1])
