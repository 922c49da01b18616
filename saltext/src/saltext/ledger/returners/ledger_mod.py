"""
Keep the master's job cache in a ledger.

.. code-block:: yaml

    master_job_cache: ledger

    # Only if the ledger is not on this user's default socket:
    ledger.url: http://127.0.0.1:7420
    ledger.token: <the content of admin.token>

Reads raise when the ledger cannot be reached. An empty answer would tell Salt
that the job does not exist, and it would print nothing and exit 0.
"""

from __future__ import annotations

import logging
import re
import secrets
import time
from typing import Any, Iterable, Iterator

import salt.utils.jid
import salt.utils.job
import salt.utils.minions

from saltext.ledger.client import Client, timestamp
from saltext.ledger.errors import LedgerError

log = logging.getLogger(__name__)

__virtualname__ = "ledger"
__opts__: dict[str, Any]


def __virtual__() -> str:
    return __virtualname__


def prep_jid(nocache: bool = False, passed_jid: str | None = None) -> str:
    """
    Return a new JID, or the one that is passed.

    If this raised, Salt would publish nothing and exit 0. So without a ledger
    it makes up a JID that cannot collide, and logs an error.
    """
    jid = passed_jid
    try:
        if jid is None:
            jid = Client(__opts__).new_jid()
        if nocache:
            Client(__opts__).append("nocache", jid, {})
    except LedgerError as exc:
        if jid is None:
            jid = f"{salt.utils.jid.gen_jid({})}_{secrets.token_hex(8)}"
        log.error("Job %s may not be recorded: %s", jid, exc)
    return jid


def save_load(jid: str, load: dict[str, Any], minions: Iterable[str] | None = None) -> None:
    """
    Store a job's publish, with the minions that are expected to return.
    """
    if "return" in load:
        # Salt passes this same load to returner() next, and the ledger lets a
        # return stand in for a publish that never comes.
        return
    expected = _targeted(load) if minions is None else list(minions)
    Client(__opts__).append("publish", jid, {**load, "minions": expected})


def _targeted(load: dict[str, Any]) -> list[str]:
    # salt-ssh targets a roster, of which the master's keys know nothing.
    if not load.get("tgt") or "_ssh_version" in __opts__ or "Minions" in load:
        return []
    found = salt.utils.minions.CkMinions(__opts__).check_minions(load["tgt"], load.get("tgt_type", "glob"))
    return list(found["minions"])


def save_minions(jid: str, minions: Iterable[str], syndic_id: str | None = None) -> None:
    """
    Add to the minions that a job expects.
    """
    data: dict[str, Any] = {"minions": list(minions)}
    if syndic_id is not None:
        data["syndic"] = syndic_id
    Client(__opts__).append("expect", jid, data)


def returner(load: dict[str, Any]) -> None:
    """
    Store one minion's return.
    """
    if load["jid"] == "nocache":
        return
    if load["jid"] == "req":
        load = {**load, "jid": prep_jid(nocache=load.get("nocache", False))}
    Client(__opts__).append("return", load["jid"], load, minion=load["id"])


def update_endtime(jid: str, time: str) -> None:
    """
    Do nothing: a job's end time is that of its latest return.
    """


def get_endtime(jid: str) -> str | bool:
    """
    Return the time of a job's latest return, or False.
    """
    outline = Client(__opts__).find("/v1/loads/{jid}/outline", jid)
    return _end_time(outline) if outline and "end" in outline else False


def _end_time(outline: dict[str, Any]) -> str:
    return str(salt.utils.jid.jid_to_time(re.sub(r"\D", "", outline["end"])))


def get_load(jid: str) -> dict[str, Any]:
    """
    Return a job's load with its ``Minions``, or ``{}`` if there is no such job.
    """
    found = Client(__opts__).find("/v1/loads/{jid}", jid)
    if found is None:
        return {}
    load: dict[str, Any] = found["load"]
    if "minions" in found:
        load["Minions"] = found["minions"]
    return load


def get_jid(jid: str) -> dict[str, Any]:
    """
    Return what each minion returned for a job.
    """
    found = Client(__opts__).find("/v1/jobs/{jid}/returns", jid)
    return found["returns"] if found else {}


def get_jids() -> dict[str, Any]:
    """
    Return a summary of each job that was active within ``keep_jobs_seconds``.
    """
    jobs = {}
    with_end = __opts__.get("job_cache_store_endtime")
    for outline in _recent():
        summary = jobs[outline["jid"]] = _summary(outline)
        if with_end and "end" in outline:
            summary["EndTime"] = _end_time(outline)
    return jobs


def get_jids_filter(count: int, filter_find_job: bool = True) -> list[dict[str, Any]]:
    """
    Return the last ``count`` of the jobs that ``get_jids`` has, in order of JID.
    """
    outlines = _recent(int(count), except_fun="saltutil.find_job" if filter_find_job else None)
    return [{**_summary(outline), "JID": outline["jid"]} for outline in outlines][::-1]


def _recent(most: int | None = None, **query: Any) -> Iterator[dict[str, Any]]:
    keep = salt.utils.job.get_keep_jobs_seconds(__opts__)
    since = timestamp(max(time.time() - keep, 0)) if keep else None
    return Client(__opts__).items("/v1/loads", most, active_since=since, **query)


def _summary(outline: dict[str, Any]) -> dict[str, Any]:
    summary: dict[str, Any] = salt.utils.jid.format_job_instance(outline["load"])
    try:
        summary["StartTime"] = salt.utils.jid.jid_to_time(outline["jid"])
    except (ValueError, IndexError):  # 20 characters, but not a date
        summary["StartTime"] = ""
    return summary


def get_fun(fun: str) -> dict[str, Any]:
    """
    Return each minion's latest return of a function.
    """
    return {event["minion"]: event["data"] for event in Client(__opts__).items("/v1/returns/latest", fun=fun)}


def get_minions() -> list[str]:
    """
    Return the ids of all minions that the ledger knows.
    """
    return list(Client(__opts__).items("/v1/minion-ids"))


def clean_old_jobs() -> None:
    """
    Do nothing: the ledger keeps its history, and ``get_jids`` leaves out old jobs.
    """
