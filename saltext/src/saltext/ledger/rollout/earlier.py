"""Find the rollout to resume, and the jobs that it has started."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, NamedTuple

from saltext.ledger.client import Client, segment
from saltext.ledger.errors import LedgerError
from saltext.ledger.rollout.request import METADATA_KEY, digest

# After this long, the same command is taken for a new rollout.
_RESUMABLE = "24h"


class Started(NamedTuple):
    """A job of one step."""

    service: str
    step: str
    jid: str
    minions: list[str]
    # It is true if the step has gone well on any of them, or may yet.
    took_effect: bool


def part(job: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return what a job's metadata says of its rollout."""
    found = (job.get("metadata") or {}).get(METADATA_KEY)
    return found if isinstance(found, Mapping) else {}


def _has_ended(job: Mapping[str, Any]) -> bool:
    """Salt also stores a return for a runner that Ctrl-C has stopped, but no report."""
    envelopes = [m["return"] for m in job["minions"].values() if isinstance(m["return"], dict)]
    return any(isinstance(e.get("return"), dict) and "services" in e["return"] for e in envelopes)


def find(client: Client, resume: bool | str | None, ours: Mapping[str, Any]) -> Any:
    """Return the job of the rollout to resume, or None. ``ours`` is the new one's metadata."""
    if resume is False:
        return None
    since = []  # the later rollouts over any of the same services
    jid = resume if isinstance(resume, str) else None
    for other in [] if jid else _overlapping(client, ours, None if resume else _RESUMABLE):
        if part(other).get("key") == ours["key"]:
            jid = other["jid"]
            break
        since.append(other["jid"])
    job: Any = client.get(f"/v1/jobs/{segment(jid)}") if jid else None
    if resume and (not job or job["status"] == "ok"):
        raise LedgerError("no such rollout is unfinished: leave resume out", "not_found")
    if resume and part(job).get("key") != ours["key"]:
        raise LedgerError(f"job {jid} is no rollout of this command in this direction", "invalid")
    if resume or not job or _has_ended(job):
        return job if resume else None
    # Its finished steps may have been undone or outdated, and only a person can tell.
    doubts = {
        "the topology has changed since": part(job)["revision"] != ours["revision"],
        "it was over other services": part(job)["services"] != ours["services"],
        f"rollout {', '.join(since)} has run since": bool(since),
    }
    for doubt, applies in doubts.items():
        if applies:
            raise LedgerError(
                f"rollout {jid} was interrupted, and {doubt}: "
                "give resume=True to go on with it, or resume=False to start afresh",
                "invalid",
            )
    return job


def _overlapping(client: Client, ours: Mapping[str, Any], since: str | None) -> Iterator[Any]:
    """Yield the real rollouts over any of the same services, newest first."""
    for job in client.items("/v1/jobs", metadata=f"{METADATA_KEY}.test=false", since=since):
        if set(part(job).get("services") or ()) & set(ours["services"]):
            yield job


def started(job: Mapping[str, Any]) -> Iterator[Started]:
    """Yield the jobs of a rollout's steps, and of those that it resumed, oldest first."""
    for child in job.get("children") or []:
        yield from started(child)
        step = part(child.get("job") or {})
        if "step" in step and isinstance(child["job"]["tgt"], list):
            took_effect = bool(set(child["job"]["counts"]) - {"failed", "missing"})
            yield Started(step["service"], step["step"], child["jid"], child["job"]["tgt"], took_effect)


def step_keys(steps: list[Any]) -> list[str]:
    """Name each step by its content and by all before it, so that a step runs again after any that does."""
    return [f"{digest(step)}-{digest(steps[:at])}" for at, step in enumerate(steps)]


def check_steps(jobs: list[Started], stages: list[dict[str, Any]]) -> None:
    """Refuse to resume where an edit of the steps would make a finished one run again."""
    for stage in stages:
        keys = step_keys(stage["steps"])
        contents = {key.partition("-")[0] for key in keys}
        for job in jobs:
            moved = job.step not in keys and job.step.partition("-")[0] in contents
            if job.service == stage["service"] and job.took_effect and moved:
                raise LedgerError(
                    f"the steps of {job.service} have changed before one that has run, as job {job.jid}: "
                    "leave that service out with services=, or give resume=False to run them all",
                    "invalid",
                )
