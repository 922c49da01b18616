"""Run a job again on the minions that failed it or never answered."""

from __future__ import annotations

from typing import Any, Mapping

from saltext.ledger.client import segment
from saltext.ledger.errors import LedgerError
from saltext.ledger.jobs import Jobs

KEY = "ledger_retry"

_OPTIONS = ("module_executors", "executor_opts", "ret_config", "ret_kwargs")


def retry(opts: Mapping[str, Any], jid: Any, force: bool) -> dict[str, Any]:
    """Publish the job anew, wait for it, and return how it went."""
    jobs, path = Jobs(opts), f"/v1/jobs/{segment(jid)}"
    jobs.await_spool()  # or a minion whose return is there would run the job twice
    first = jobs.client.get(f"{path}/outcomes")
    if first.get("source") == "ansible":
        raise _refusal(jid, "Ansible ran it. Give Ansible the output of `ledger job targets` as its --limit")
    step = _step_of(first, jobs.client.get(f"/v1/loads/{segment(jid)}")["load"])
    if next(jobs.client.items("/v1/events", 1, jid=jid)).get("origin", "").startswith("run:"):
        raise _refusal(jid, "it is a local command, which Salt did not run. Give it to `ledger run` again")
    minions = sorted(_unwell(jobs, first))
    if not minions:
        return {"retried": first["jid"], "jid": None, "status": "ok", "minions": {}}
    if first.get("batch") and len(minions) > 1 and not force:
        raise _refusal(
            jid,
            f"it ran in batches, and a retry would run on {len(minions)} minions at once. Pass force=True, "
            f"or give `ledger job targets {jid} --failed --missing` to salt --batch -L",
        )
    metadata = {k: v for k, v in (first.get("metadata") or {}).items() if not str(k).startswith("ledger_")}
    again = jobs.start(minions, step, {**metadata, KEY: first["jid"]})
    jobs.settle(again, minions)
    ended = jobs.client.get(f"/v1/jobs/{segment(again)}/outcomes")
    outcomes = {
        minion: {"verdict": group["verdict"], "reason": group.get("reason", "")}
        for group in ended["groups"]
        for minion in group["minions"]
    }
    return {"retried": first["jid"], "jid": again, "status": ended["status"], "minions": outcomes}


def _unwell(jobs: Jobs, job: Mapping[str, Any]) -> set[str]:
    """Wait for a job, and return its failed and missing minions that no retry has mended since."""
    if job["status"] == "running":
        if job.get("batch"):
            raise _refusal(job["jid"], "its batch is still running. Wait for it with `ledger job wait`")
        jobs.settle(job["jid"], [])
    unwell = set(jobs.client.items(f"/v1/jobs/{segment(job['jid'])}/targets", verdict="failed,missing"))
    for child in job.get("children", ()):
        if child["step"] == "retry" and "job" in child:
            tried = set(jobs.client.items(f"/v1/jobs/{segment(child['jid'])}/targets"))
            unwell -= tried - _unwell(jobs, {**child["job"], "children": child.get("children", ())})
    return unwell


def _refusal(jid: Any, why: str) -> LedgerError:
    return LedgerError(f"job {jid} was not run again: {why}", "invalid")


def _step_of(job: Mapping[str, Any], load: Mapping[str, Any]) -> dict[str, Any]:
    jid, fun, arg = job["jid"], job["fun"], job["arg"]
    options = {key: value for key, value in (load.get("kwargs") or {}).items() if key in _OPTIONS}
    if not fun or not isinstance(arg, list) or job.get("conflict"):
        raise _refusal(jid, "the ledger cannot be sure of its function and arguments. Run it by hand")
    if isinstance(fun, str) and fun.startswith(("runner.", "wheel.", "ssh.")):
        raise _refusal(jid, "it did not run on minions. Run it by hand, or retry one of its steps")
    if "[redacted]" in repr([arg, options]):
        raise _refusal(
            jid,
            f"its arguments were masked. Run it by hand on `ledger job targets {jid} --failed --missing`",
        )
    if job.get("schedule") and arg and isinstance(arg[-1], Mapping):  # a schedule does not mark its keywords
        arg = [*arg[:-1], {**arg[-1], "__kwarg__": True}]
    return {"fun": fun, "arg": arg, "kwarg": None, "options": {**options, "ret": load.get("ret") or ""}}
