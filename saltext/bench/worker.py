"""One of a master's workers, for the benchmarks in internal/testing/bench.

Each line of input is a JSON list: a method of Worker, and its arguments. Each line
of output is the number that it returned. What is read is held against what was stored.
"""

from __future__ import annotations

import gc
import json
import os
import sys
import time
from typing import Any

import msgpack
import salt.config
import salt.minion
import salt.payload
import salt.returners
import salt.utils.job

from saltext.ledger import codec, drain, settings
from saltext.ledger.spool import Spool


class Worker:
    """Calls one job cache as a master does, through Salt's loader."""

    def __init__(self) -> None:
        self._opts: dict[str, Any] = {}
        self._minion: Any = None
        self._jobs: list[dict[str, Any]] = []

    def has(self, returner: str) -> bool:
        """Return whether a returner can be measured."""
        return returner == "ledger" or os.path.exists(f"{salt.returners.__path__[0]}/{returner}.py")

    def open(self, options: dict[str, Any]) -> None:
        """Load the job cache."""
        self._opts = {**salt.config.master_config(os.devnull), **options, "grains": {}}
        self._minion = salt.minion.MasterMinion(
            self._opts, states=False, rend=False, ignore_config_errors=True
        )
        self._function("get_load")("0")

    def offers(self, function: str) -> bool:
        """Return whether the job cache has a function."""
        return self._function(function) is not None

    def _function(self, function: str) -> Any:
        return self._minion.returners.get(f"{self._opts['master_job_cache']}.{function}")

    def take(self, path: str) -> None:
        """Read the jobs that the next calls are about."""
        gc.disable()
        with open(path, "rb") as file:
            self._jobs = msgpack.unpackb(file.read())
        # A real worker holds one return at a time, and its collector has no more to go through.
        gc.freeze()
        gc.enable()

    def publish(self, share: int, shares: int) -> None:
        """Store the loads of a share of the jobs."""
        for job in self._jobs[share::shares]:
            self._function("prep_jid")(nocache=False, passed_jid=job["jid"])
            self._function("save_load")(job["jid"], dict(job["load"]), minions=job["minions"])

    def store(self, share: int, shares: int) -> None:
        """Store a share of the first job's returns."""
        for load in self._jobs[0]["returns"][share::shares]:
            salt.utils.job.store_job(self._opts, dict(load), mminion=self._minion)

    def highstates(self, root: str, count: int) -> None:
        """Apply the states under a directory again and again, and write the returns to a file there."""
        opts = {**salt.config.minion_config(os.devnull), "id": "web00000.example.com"}
        opts.update(file_client="local", file_roots={"base": [f"{root}/states"]}, pillar_roots={})
        opts.update(root_dir=root, cachedir=f"{root}/cache", pki_dir=f"{root}/pki", sock_dir=f"{root}/sock")
        apply = salt.minion.SMinion(opts).functions["state.apply"]
        runs = [apply() for _ in range(count)]
        assert all(result["result"] for run in runs for result in run.values())
        with open(f"{root}/returns", "wb") as file:
            file.write(salt.payload.dumps(runs))

    def _timed(self, name: str, *args: Any) -> tuple[float, Any]:
        function = self._function(name)
        gc.collect()
        began = time.perf_counter()
        answer = function(*args)
        return time.perf_counter() - began, answer

    def get_jid(self) -> float:
        """Return the seconds that it takes to read the first job."""
        seconds, found = self._timed("get_jid", self._jobs[0]["jid"])
        stored = {load["id"]: load["return"] for load in self._jobs[0]["returns"]}
        assert {minion: data["return"] for minion, data in found.items()} == stored
        return seconds

    def get_jids(self) -> float:
        """Return the seconds that it takes to list all jobs."""
        seconds, found = self._timed("get_jids")
        stored = {job["jid"]: job["load"]["tgt"] for job in self._jobs}
        assert {jid: summary["Target"] for jid, summary in found.items()} == stored
        return seconds

    def get_jids_filter(self) -> float:
        """Return the seconds that it takes to list the last 50 jobs."""
        seconds, found = self._timed("get_jids_filter", 50)
        assert [summary["JID"] for summary in found] == [job["jid"] for job in self._jobs[-50:]]
        return seconds

    def fill_spool(self, count: int) -> None:
        """Put the first job's first return into the spool, as that of so many minions."""
        spool, load = Spool(settings.read(self._opts)), self._jobs[0]["returns"][0]
        for n in range(count):
            record = {"kind": "return", "jid": str(n // 1000), "minion": str(n % 1000), "data": load}
            spool.put("return", record["jid"], codec.encode(record), time.time())

    def find_spooled(self) -> None:
        """Find one job's records in the spool, as each read of a job does."""
        assert list(Spool(settings.read(self._opts)).entries("0"))

    def drain(self) -> None:
        """Empty the spool into the ledger."""
        config = settings.read(self._opts)
        drain.ensure(config)
        while Spool(config).has_backlog():
            time.sleep(0.01)

    def peak_mib(self) -> float:
        """Return the most memory that this process has had resident."""
        with open("/proc/self/status", encoding="ascii") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def main() -> None:
    """Take orders until the input ends."""
    worker = Worker()
    for line in sys.stdin:
        method, *args = json.loads(line)
        print(float(getattr(worker, method)(*args) or 0), flush=True)


if __name__ == "__main__":
    main()
