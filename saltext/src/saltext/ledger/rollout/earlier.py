"""Find the rollout to resume, and the jobs that it has started."""

from __future__ import annotations

import time
from datetime import datetime
from typing import Any, Iterator, Mapping, NamedTuple

from saltext.ledger.client import Client, segment
from saltext.ledger.errors import LedgerError
from saltext.ledger.rollout.request import METADATA_KEY

# After this many seconds, the same command is taken for a new rollout.
_RESUMABLE = 24 * 3600


class Started(NamedTuple):
    """A job of one step."""

    service: str
    step: str
    jid: str
    minions: list[str]


def part(job: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return what a job's metadata says of its rollout."""
    found = (job.get("metadata") or {}).get(METADATA_KEY)
    return found if isinstance(found, Mapping) else {}


def _newest(client: Client, *metadata: str) -> Any:
    found = client.items("/v1/jobs", 1, metadata=[f"{METADATA_KEY}.{pair}" for pair in metadata])
    return next(found, None)


def _has_ended(job: Mapping[str, Any]) -> bool:
    """Salt also stores a return for a runner that Ctrl-C has stopped, but no report."""
    envelopes = [m["return"] for m in job["minions"].values() if isinstance(m["return"], dict)]
    return any(isinstance(e.get("return"), dict) and "services" in e["return"] for e in envelopes)


def find(client: Client, resume: bool | str | None, ours: Mapping[str, Any]) -> Any:
    """Return the job of the rollout to resume, or None. ``ours`` is the new one's metadata."""
    if resume is False or (resume is None and ours["test"]):
        return None
    if isinstance(resume, str):
        job = client.get(f"/v1/jobs/{segment(resume)}")
        if part(job).get("key") != ours["key"]:
            raise LedgerError(
                f"job {resume} is no rollout of the same command, services, reverse and test: "
                "give those as they were",
                "invalid",
            )
        return job
    newest = _newest(client, f"key={ours['key']}")
    if newest is None and resume:
        raise LedgerError("there is no such rollout to resume: leave resume out", "not_found")
    job = newest and client.get(f"/v1/jobs/{segment(newest['jid'])}")
    if job is None or resume:
        return job
    began = datetime.fromisoformat(job["time"].replace("Z", "+00:00")).timestamp()
    if _has_ended(job) or time.time() - began > _RESUMABLE:
        return None
    # Its finished steps may have been undone or outdated, and only a person can tell.
    if part(job).get("revision") != ours["revision"]:
        since = "the topology has changed"
    elif (other := _newest(client, "key", "test=false"))["jid"] != job["jid"]:
        since = f"rollout {other['jid']} has run"
    else:
        return job
    raise LedgerError(
        f"rollout {job['jid']} was interrupted, and {since} since: "
        "give resume=True to go on with it, or resume=False to start afresh",
        "invalid",
    )


def started(job: Mapping[str, Any]) -> Iterator[Started]:
    """Yield the jobs of a rollout's steps, and of those that it resumed, oldest first."""
    for child in job.get("children") or []:
        yield from started(child)
        step = part(child.get("job") or {})
        if "step" in step and isinstance(child["job"]["tgt"], list):
            yield Started(step["service"], step["step"], child["jid"], child["job"]["tgt"])
