"""Reads across jobs, from the ledger and the mirrors. Spooled jobs appear once they are drained."""

from __future__ import annotations

import functools
import time
from typing import Any, Callable, Iterator, Mapping

import salt.utils.jid
import salt.utils.job

from saltext.ledger import codec, originals, settings
from saltext.ledger.client import Client, timestamp
from saltext.ledger.errors import LedgerError
from saltext.ledger.mirrors import ABSENT, FAILED, Mirrors
from saltext.ledger.notices import notice
from saltext.ledger.reader import end_time

_PROBE = "saltutil.find_job"


def _start_time(jid: Any) -> str:
    try:
        return str(salt.utils.jid.jid_to_time(jid))
    except (ValueError, IndexError):  # 20 characters, but not a date
        return ""


@functools.lru_cache(maxsize=16)
def _day(digits: str) -> str:
    """Return the date as a start time begins. Salt asks the locale for the month, which is slow."""
    return _start_time(digits + "0" * 12)[: -len("00:00:00.000000")]


def _summary(outline: dict[str, Any]) -> dict[str, Any]:
    summary: dict[str, Any] = salt.utils.jid.format_job_instance(outline["load"])
    jid = outline["jid"]
    if len(jid) == 20 and isinstance(jid, str) and (day := _day(jid[:8])):
        summary["StartTime"] = f"{day}{jid[8:10]}:{jid[10:12]}:{jid[12:14]}.{jid[14:]}"
    else:
        summary["StartTime"] = _start_time(jid)
    return summary


def _merge_jobs(sources: list[dict[str, Any]]) -> dict[str, Any]:
    """Take each job from the first source that has its publish, or else from the first that has it."""
    jobs = sources[0] if sources else {}
    for source in sources[1:]:
        for jid, summary in source.items():
            if jid not in jobs or jobs[jid].get("Target") == "unknown-target" != summary.get("Target"):
                jobs[jid] = summary
    return jobs


class Listing:
    """The lists of Salt's job cache. They raise only if no source answers."""

    def __init__(self, opts: Mapping[str, Any], mirrors: Mirrors) -> None:
        self._opts, self._client, self._mirrors = opts, Client(settings.read(opts)), mirrors

    def _sources(self, ours: Callable[[], Any], mirrored: list[Any]) -> list[Any]:
        try:
            return [ours(), *filter(None, mirrored)]
        except LedgerError as exc:
            if not mirrored:
                raise
            notice("lists", "This list comes from the mirrors alone: %s", exc)
            return list(filter(None, mirrored))

    def _recent(self, most: int | None = None, **query: Any) -> Iterator[dict[str, Any]]:
        keep = salt.utils.job.get_keep_jobs_seconds(self._opts)
        since = timestamp(max(time.time() - keep, 0)) if keep else None
        return self._client.items("/v1/loads", most, active_since=since, **query)

    def jobs(self) -> dict[str, Any]:
        """Return a summary of each recent job."""

        def ours() -> dict[str, Any]:
            jobs, with_end = {}, self._opts.get("job_cache_store_endtime")
            for outline in self._recent():
                summary = jobs[outline["jid"]] = _summary(outline)
                if with_end and "end" in outline:
                    summary["EndTime"] = end_time(outline["end"])
            return jobs

        with codec.uncollected():
            return _merge_jobs(self._sources(ours, self._mirrors.each("get_jids")))

    def last_jobs(self, count: int, without_probes: bool) -> list[dict[str, Any]]:
        """Return the last summaries in order of JID."""

        def ours() -> dict[str, Any]:
            outlines = self._recent(count, except_fun=_PROBE if without_probes else None)
            return {outline["jid"]: _summary(outline) for outline in outlines}

        def theirs(name: str) -> Any:
            if not self._mirrors.has(name, "get_jids_filter"):
                return self._mirrors.call(name, "get_jids")
            found = self._mirrors.call(name, "get_jids_filter", count, without_probes)
            return found if found is FAILED else {job["JID"]: job for job in found}

        mirrored = [found for found in map(theirs, self._mirrors.names) if found not in (FAILED, ABSENT)]
        jobs = _merge_jobs(self._sources(ours, mirrored))
        jids = [jid for jid in jobs if not (without_probes and jobs[jid].get("Function") == _PROBE)]
        jids.sort(key=lambda jid: jid if isinstance(jid, bytes) else jid.encode())
        return [{**jobs[jid], "JID": jid} for jid in jids[max(len(jids) - count, 0) :]]

    def latest_returns(self, fun: str) -> dict[str, Any]:
        """Return each minion's latest return of a function."""

        def ours() -> dict[str, Any]:
            config = settings.read(self._opts)
            return {
                e["minion"]: originals.restored(config, e["jid"], e["minion"], e["data"])
                for e in self._client.items("/v1/returns/latest", fun=fun)
            }

        sources = self._sources(ours, self._mirrors.each("get_fun", fun))
        return {minion: data for source in reversed(sources) for minion, data in source.items()}

    def minions(self) -> list[str]:
        """Return the ids of all minions."""
        sources = self._sources(
            lambda: list(self._client.items("/v1/minion-ids")), self._mirrors.each("get_minions")
        )
        return list(dict.fromkeys(minion for source in sources for minion in source))
