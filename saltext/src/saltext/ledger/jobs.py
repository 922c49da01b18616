"""Publish jobs through Salt, and learn from the ledger how they end."""

from __future__ import annotations

import contextlib
import io
import time
from typing import Any, Callable, Mapping, TypeVar

import salt.client
from salt.exceptions import SaltException

from saltext.ledger import codec, drain, settings
from saltext.ledger.client import Client, segment
from saltext.ledger.errors import LedgerError
from saltext.ledger.spool import Spool

_T = TypeVar("_T")
# How long a rollout that has begun bears an outage of the ledger, in seconds.
_PATIENCE = 60
_UNWELL = "pending,failed,missing"


class Jobs:
    """A master's jobs. Nothing is kept in memory, so any rollout can pick up another's."""

    def __init__(self, opts: Mapping[str, Any]) -> None:
        self._opts, self._settings = opts, settings.read(opts)
        self.client = Client(self._settings)

    def _patiently(self, call: Callable[[], _T], *also: str) -> _T:
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                return call()
            except LedgerError as exc:
                if (
                    exc.kind not in ("unavailable", "stopping", "overloaded", *also)
                    or time.monotonic() > deadline
                ):
                    raise
            drain.ensure(self._settings)
            time.sleep(0.5)

    def await_spool(self) -> None:
        """Wait until the ledger has all that this master has seen."""

        def check() -> None:
            if Spool(self._settings).has_backlog():
                raise LedgerError("the spool has not drained yet: see salt-run ledger.status")

        self._patiently(check)

    def record(self, kind: str, jid: str, data: Mapping[str, Any], **more: str) -> None:
        """Append to a job. It does not spool: the next read must see it."""
        head = {"kind": kind, "jid": jid, "origin": "salt", "master": str(self._opts["id"]), **more}
        self._patiently(lambda: self.client.append_patiently(codec.encode({**head, "data": data})))

    def _publish(self, jid: str, minions: list[str], fun: str, arg: list[Any], **more: Any) -> bool:
        """Return False if the master has the key of none of the minions."""
        said = io.StringIO()  # Salt prints why it has not published
        try:
            with contextlib.redirect_stdout(said), salt.client.get_local_client(mopts=self._opts) as local:
                sent = local.run_job(minions, fun, arg, tgt_type="list", jid=jid, **more)
        except SaltException as exc:
            raise LedgerError(f"Salt did not publish {fun}: {exc}") from None
        if not sent and "No minions matched" not in said.getvalue():
            raise LedgerError(f"Salt did not publish {fun}: {said.getvalue().strip()}")
        return bool(sent)

    def start(self, minions: list[str], step: Mapping[str, Any], metadata: Mapping[str, Any]) -> str:
        """Publish a step with its options, if it has any, and return its JID."""
        jid = self._patiently(self.client.new_jid)
        more = {**step.get("options", {}), "kwarg": step["kwarg"], "metadata": metadata}
        if not self._publish(jid, minions, step["fun"], step["arg"], **more):
            load = {"fun": step["fun"], "arg": step["arg"], "tgt": minions, "tgt_type": "list"}
            self.record("publish", jid, {**load, "metadata": metadata, "minions": minions})
        return jid

    def _wait(self, jid: str, seconds: float, verdict: str | None = None) -> Any:
        path = f"/v1/jobs/{segment(jid)}/wait"
        wait = min(max(seconds, 0.1), 60)
        # A job that is not found may be in the spool.
        return self._patiently(lambda: self.client.get(path, wait=wait, verdict=verdict), "not_found")

    def settle(self, jid: str, minions: list[str]) -> dict[str, Any]:
        """Wait for a job as the salt command does. Return the minions that failed or are missing."""
        idle: set[str] = set()
        job = self._wait(jid, self._opts["timeout"], _UNWELL)
        if sum(job["counts"].values()) < len(minions):  # a master expects only those whose keys it has
            self.record("expect", jid, {"minions": minions})
            job = self._wait(jid, 0, _UNWELL)
        while pending := [name for name, m in job["minions"].items() if m["verdict"] == "pending"]:
            answers = self._probe(jid, pending)
            silent = [name for name in pending if name not in answers]
            # One that has just ended the job gets a round for its return to arrive.
            ended = {name for name in pending if not answers.get(name, True)}
            self._give_up(jid, silent, "did not answer Salt's probe for the job")
            self._give_up(jid, sorted(ended & idle), "is not running the job, and sent no return")
            idle, job = ended, self._wait(jid, self._opts["timeout"], _UNWELL)
        return dict(job["minions"])

    def _probe(self, jid: str, minions: list[str]) -> dict[str, bool]:
        """Return, for each minion that answers, whether it is running the job."""
        probe, seconds = self._patiently(self.client.new_jid), self._opts["gather_job_timeout"]
        if not self._publish(probe, minions, "saltutil.find_job", [jid], timeout=seconds):
            return {}
        self._wait(probe, seconds)
        self.await_spool()
        found = self._wait(probe, 0)["minions"]
        return {name: bool(m["return"]) for name, m in found.items() if "seq" in m}

    def _give_up(self, jid: str, minions: list[str], reason: str) -> None:
        if minions:
            self.record("missing", jid, {"minions": minions, "reason": reason})
