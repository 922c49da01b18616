"""One rollout: service after service, batch after batch, step after step."""

from __future__ import annotations

import contextlib
import fcntl
import os
from typing import Any, Iterator, Mapping

from saltext.ledger import private
from saltext.ledger.errors import LedgerError
from saltext.ledger.jobs import Jobs
from saltext.ledger.rollout import earlier
from saltext.ledger.rollout.request import METADATA_KEY, Request, digest

_FUN = "runner.ledger.rollout"


def _status(verdicts: set[str]) -> str:
    return (
        "failed" if "failed" in verdicts else "incomplete" if verdicts & {"missing", "incomplete"} else "ok"
    )


class Rollout:
    """The runner's own job is the parent. Each step names it in its metadata."""

    def __init__(self, opts: Mapping[str, Any], jid: str, user: str, request: Request) -> None:
        self._opts, self._jid, self._user, self._request = opts, jid, user, request
        self._jobs, self._master = Jobs(opts), str(opts["id"])
        self._started: list[earlier.Started] = []

    def run(self) -> dict[str, Any]:
        """Return the report. Nothing is published until all steps have been checked."""
        cache, request = self._opts.get("master_job_cache"), self._request
        if "ledger" not in ((self._opts.get(cache) or []) if cache == "multi_returner" else [cache]):
            raise LedgerError(
                "a rollout reads its returns from the ledger: set master_job_cache: ledger", "invalid"
            )
        plan = self._jobs.client.get(
            "/v1/topology/rollout", command=request.command, service=request.services, reverse=request.reverse
        )
        ours = {
            "command": request.command,
            "key": digest(request.command, request.reverse),
            "services": sorted(stage["service"] for stage in plan["stages"]),
            "revision": plan["revision"],
            "test": request.test,
        }
        with self._alone([] if request.test else ours["services"]):
            resumed = self._begin(ours, plan["stages"])
            try:
                services = self._run_stages(plan["stages"])
            except LedgerError as exc:
                raise LedgerError(f"{exc}; run this again to resume rollout {self._jid}", exc.kind) from None
        status = _status({service["status"] for service in services})
        report = {"jid": self._jid, "command": request.command, "status": status, "services": services}
        report.update({"resumed": resumed} if resumed else {}, **({"test": True} if request.test else {}))
        if not self._opts.get("runner_returns", True):  # else Salt stores it
            envelope = {"fun": _FUN, "jid": self._jid, "return": report, "success": status == "ok"}
            self._jobs.record("return", self._jid, {"return": envelope}, minion=self._master)
        return report

    @contextlib.contextmanager
    def _alone(self, services: list[str]) -> Iterator[None]:
        """Lock one byte for each service. That ends with this process, so none that runs is resumed."""
        with open(
            os.path.join(self._opts["cachedir"], "ledger_rollout.lock"), "ab", opener=private.opener
        ) as file:
            for service in services:
                try:
                    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, int(digest(service)[:12], 16))
                except (BlockingIOError, PermissionError):
                    raise LedgerError(
                        f"a rollout of {service} is running on this master: see ledger job list --fun {_FUN}",
                        "invalid",
                    ) from None
            yield

    def _begin(self, ours: dict[str, Any], stages: list[dict[str, Any]]) -> str | None:
        """Record the parent, which Salt would do only at its end. Return the JID that it resumes."""
        self._jobs.await_spool()
        resumed = not self._request.test and earlier.find(self._jobs.client, self._request.resume, ours)
        if resumed:
            ours, self._started = {**ours, "resumes": resumed["jid"]}, list(earlier.started(resumed))
            earlier.check_steps(self._started, stages)
        load = {"fun": _FUN, "arg": self._request.arguments(), "tgt": self._master, "user": self._user}
        self._jobs.record(
            "publish", self._jid, {**load, "metadata": {METADATA_KEY: ours}, "minions": [self._master]}
        )
        if resumed and resumed["status"] == "running":
            reason = f"interrupted, and resumed as {self._jid}"
            self._jobs.record(
                "missing", resumed["jid"], {"minions": list(resumed["minions"]), "reason": reason}
            )
        return ours.get("resumes")

    def _run_stages(self, stages: list[dict[str, Any]]) -> list[dict[str, Any]]:
        reports: dict[str, dict[str, Any]] = {}
        for stage in stages:
            name = stage["service"]
            blockers = [other for other in stage["after"] if reports[other]["status"] != "ok"]
            outcome = {"status": "blocked", "blocked_by": blockers} if blockers else self._run_stage(stage)
            reports[name] = {"service": name, **outcome}
        return list(reports.values())

    def _run_stage(self, stage: dict[str, Any]) -> dict[str, Any]:
        """A minion that fails a step is left out of the later ones; the others go on."""
        service, keys = stage["service"], earlier.step_keys(stage["steps"])
        finished = {key: self._finished(service, key) for key in keys}
        unwell: dict[str, Any] = {}
        lines = [] if stage["minions"] else ["none: it runs on no machine"]
        batches = self._request.batches(stage["minions"])
        while batches and not (unwell and self._request.failhard):
            batch = batches.pop(0)
            for number, (key, step) in enumerate(zip(keys, stage["steps"]), 1):
                label = f"step {number}, {step['fun']}"
                if skipped := [name for name in batch if name in finished[key]]:
                    lines.append(f"{label}: finished earlier on {_few(skipped)}")
                todo = [name for name in batch if name not in unwell and name not in finished[key]]
                if todo and self._request.test and not step["testable"]:
                    lines.append(f"{label}: would run on {_few(todo)}")
                elif todo:
                    jid = self._start(
                        todo, step, f"{service} step {number}", {"service": service, "step": key}
                    )
                    unwell.update(self._jobs.settle(jid, todo))
                    lines.append(f"{label}: job {jid} on {_few(todo)}")
        report: dict[str, Any] = {"status": _status({m["verdict"] for m in unwell.values()}), "steps": lines}
        for name, m in unwell.items():
            report.setdefault(m["verdict"], {})[name] = m["reason"]
        if batches:
            report["not_started"] = [name for batch in batches for name in batch]
        return report

    def _start(self, minions: list[str], step: dict[str, Any], label: str, part: dict[str, str]) -> str:
        if self._request.test:  # it says nothing of how its service stands
            step, part = {**step, "kwarg": {**step["kwarg"], "test": True}}, {}
        return self._jobs.start(minions, step, {METADATA_KEY: {"parent": self._jid, "label": label, **part}})

    def _finished(self, service: str, step: str) -> set[str]:
        """Return the minions on which a step has gone well. It waits where that still runs."""
        well: set[str] = set()
        for job in self._started:
            if (job.service, job.step) == (service, step):
                well |= set(job.minions) - set(self._jobs.settle(job.jid, job.minions))
        return well


def _few(minions: list[str]) -> str:
    return ", ".join(minions) if len(minions) <= 5 else f"{len(minions)} minions"
