"""
Keep the master's job cache in a ledger.

.. code-block:: yaml

    master_job_cache: ledger

    # Only if the ledger is not on this user's default socket:
    ledger.url: [https://ledger1:7420, https://ledger2:7420]
    ledger.token: <from `ledger token create --role write`>

    # Other returners that get every write too:
    ledger.mirrors: [local_cache]

It also works as ``event_return``, as ``ext_job_cache``, with ``--return`` and in
a ``multi_returner`` list.

Writes never raise: what the ledger cannot take waits in a spool. A read raises
when it cannot tell. An empty answer would tell Salt that the job does not exist,
and it would print nothing and exit 0. Only those callers that an error would cost
returns on the event bus get what lets them go on.
"""

from __future__ import annotations

import contextlib
import re
import weakref
from typing import Any, Callable, Iterable, Iterator, Mapping, TypeVar

import salt.payload
import salt.utils.minions

from saltext.ledger import (
    batches,
    callers,
    drain,
    heartbeat,
    jids,
    orchestrations,
    revisions,
    settings,
    watch,
)
from saltext.ledger.errors import LedgerError, UnansweredError
from saltext.ledger.gaps import Gaps
from saltext.ledger.listing import Listing
from saltext.ledger.mirrors import Mirrors
from saltext.ledger.notices import notice
from saltext.ledger.reader import Reading
from saltext.ledger.writer import Writer

__virtualname__ = "ledger"
__opts__: dict[str, Any]
__salt__: Mapping[str, Any]

_T = TypeVar("_T")
_JOB_TAG = re.compile(r"salt/(?:job|run|wheel)/(.+?)/(?:new$|ret$|ret/)", re.DOTALL)


def __virtual__() -> str:
    return __virtualname__


def _mirrors() -> Mirrors:
    # They are kept in the loader's context, and so end with it. A loader that has
    # been destroyed still runs its returners, and gives them only __opts__.
    context = globals().get("__context__", {})
    if "ledger.mirrors" not in context:
        context["ledger.mirrors"] = Mirrors(__opts__, globals().get("__salt__", {}))
    mirrors: Mirrors = context["ledger.mirrors"]
    return mirrors


def prep_jid(nocache: bool = False, passed_jid: str | None = None) -> str:
    """
    Return a new JID, or the one that is passed, and give each mirror the same.
    """
    writer = Writer(__opts__)
    jid = writer.new_jid() if passed_jid is None else passed_jid
    if nocache:
        writer.mark_nocache(jid)
    _mirrors().each("prep_jid", nocache=nocache, passed_jid=jid)
    if _drops_returns() and (store := callers.variables(callers.STORE_JOB)) and "fun" in store["load"]:
        _record_return(writer, _without_result({**store["load"], "jid": jid}))
    return jid


def _drops_returns() -> bool:
    """Return whether the master keeps returns from its job cache, and no other way brings them here."""
    elsewhere, listeners = __opts__.get("ext_job_cache"), __opts__.get("event_return") or []
    if __opts__.get("job_cache", True) and not elsewhere:
        return False
    return "ledger" not in (elsewhere, *([listeners] if isinstance(listeners, str) else listeners))


def _without_result(load: dict[str, Any]) -> dict[str, Any]:
    """Keep that a minion has answered, and how. A whole copy of the return would replace this one."""
    load = {**load, "ledger_result": "VALUE_TRIMMED"}
    if load["fun"] == "saltutil.find_job" and isinstance(found := load["return"], dict):
        return {**load, "return": {"jid": found["jid"]} if "jid" in found else {}}
    return {**load, "return": None, "nocache": True}


@contextlib.contextmanager
def _reading_salts_variables() -> Iterator[None]:
    """Another version of Salt may have others. That must not cost it a job."""
    try:
        yield
    except (LookupError, AttributeError, TypeError) as exc:
        notice("variables", "Batches, orchestrations or salt-ssh jobs may be recorded in part: %r", exc)


def save_load(jid: str, load: dict[str, Any], minions: Iterable[str] | None = None) -> None:
    """
    Store a job's publish, with the minions that are expected to return.
    """
    expected = None if minions is None else list(minions)
    # A load that is a return goes to returner() next, and the ledger lets a
    # return stand in for a publish that never comes.
    if "return" not in load:
        writer = Writer(__opts__)
        # As ext_job_cache or under multi_returner, prep_jid never learns of this job.
        if isinstance(load.get("kwargs"), dict) and load["kwargs"].get("nocache"):
            writer.mark_nocache(jid)
        targeted = _targeted(load) if expected is None else expected
        writer.record("publish", jid, {**load, "minions": targeted})
        batches.copy_publish(writer, jid, load, targeted)
        with _reading_salts_variables():
            if expected is None and (ssh := callers.variables(callers.SSH)):
                heartbeat.start(__opts__, jid, weakref.ref(ssh["self"]))
                orchestrations.note_child(__opts__, jid)
    _mirrors().save_load(jid, load, expected)


def _targeted(load: dict[str, Any]) -> list[str]:
    # salt-ssh targets a roster, of which the master's keys know nothing.
    with _reading_salts_variables():
        if ssh := callers.variables(callers.SSH):
            return [str(host) for host in ssh["self"].targets]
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
    Writer(__opts__).record("expect", jid, data)
    _mirrors().each("save_minions", jid, data["minions"], syndic_id=syndic_id)


def returner(load: dict[str, Any]) -> None:
    """
    Store one minion's return.
    """
    if load["jid"] == "req":
        load = {**load, "jid": prep_jid(nocache=load.get("nocache", False))}
    if load["jid"] != "nocache":
        writer = Writer(__opts__)
        _record_return(writer, _as_sent(load) if writer.on_minion else load)
        if writer.on_minion:  # which never calls clean_old_jobs
            writer.forget_old()
    _mirrors().each("returner", load)


def _record_return(writer: Writer, load: Mapping[str, Any]) -> None:
    load = revisions.stamped(__opts__, writer.settings, load)
    for copy in filter(None, (load, batches.as_batch_return(load))):
        writer.record("return", copy["jid"], copy, minion=load.get("resource_id") or load["id"])


def _as_sent(load: dict[str, Any]) -> dict[str, Any]:
    """Return a minion's load as its master will get it, since either copy may be the one that is kept."""
    with contextlib.suppress(Exception):
        load = salt.payload.loads(salt.payload.dumps(load))
    with contextlib.suppress(KeyError, AttributeError, TypeError):
        load = {**load, "out": load.get("out") or __salt__[load["fun"]].__outputter__}
    return load


def event_return(events: Iterable[dict[str, Any]]) -> None:
    """
    Store the publishes and returns among events of the bus, and no others.
    """
    writer = Writer(__opts__)
    for event in events:
        if (match := _JOB_TAG.match(event["tag"])) and isinstance(event["data"], dict):
            data = revisions.stamped_event(__opts__, writer.settings, event["data"])
            writer.record_event(event["tag"], data.get("jid", match[1]), data)
    writer.keep_draining()
    if __opts__.get("master_job_cache") != "ledger" and callers.among(callers.EVENT_RETURN):
        watch.ensure(__opts__)


def update_endtime(jid: str, time: str) -> None:
    """
    Tell the mirrors. In the ledger, a job's end time is that of its latest return.
    """
    _mirrors().each("update_endtime", jid, time)


def clean_old_jobs() -> None:
    """
    Let the mirrors clean up, and report the spool's backlog. The ledger keeps its
    history, and ``get_jids`` leaves out old jobs. The master's first call also
    starts the thread that probes long jobs.
    """
    writer = Writer(__opts__)
    writer.keep_draining()
    drain.report(settings.read(__opts__))
    writer.forget_old()
    _mirrors().each("clean_old_jobs")
    batches.forget_old(__opts__)
    if callers.among(callers.MAINTENANCE):
        watch.ensure(__opts__)


def _read(read: Callable[[], _T], fallback: Callable[[], _T | None] = lambda: None) -> _T:
    """Read. If that cannot tell, give the fallback to a caller who has one, and else raise."""
    try:
        return read()
    except LedgerError as exc:
        answer = fallback()
        if answer is None:
            raise UnansweredError.because(exc) from None
        notice("reads", "Salt goes on without what the ledger has: %s", exc)
        return answer


def _nothing_if(caller_goes_on: bool = False) -> dict[str, Any] | None:
    """In a multi_returner list, an error would also hide what the other returners have."""
    listed = __opts__.get("multi_returner") or []
    in_use = "multi_returner" in (__opts__.get("master_job_cache"), __opts__.get("ext_job_cache"))
    return {} if caller_goes_on or (in_use and "ledger" in listed and len(set(listed)) > 1) else None


def get_load(jid: str) -> dict[str, Any]:
    """
    Return a job's load with its ``Minions``, or ``{}`` if there is no such job.
    """

    def for_listener() -> dict[str, Any] | None:
        return {"jid": jid} if callers.among(callers.LISTENERS) else None

    def fallback() -> dict[str, Any] | None:
        return for_listener() or _nothing_if(callers.among(callers.SYNDIC))

    # Salt asks for the load of each job that it is about to wait for.
    with _reading_salts_variables():
        listener = callers.variables(callers.LISTENERS)
        if listener and not batches.note_listener(__opts__, jid, listener):
            orchestrations.note_child(__opts__, jid)

    load = _read(Reading(__opts__, _mirrors(), jid).load, fallback)
    # A ledger that takes no writes still answers, and knows nothing of a publish that was dropped.
    if not load and (jids.is_recent(jid) or Gaps(settings.read(__opts__)).waiting()):
        return for_listener() or {}
    return load


def get_jid(jid: str) -> dict[str, Any]:
    """
    Return what each minion returned for a job.
    """
    return _read(Reading(__opts__, _mirrors(), jid).returns, lambda: _nothing_if(callers.collects(__opts__)))


def get_endtime(jid: str) -> str | bool:
    """
    Return the time of a job's latest return, or False.
    """
    return _read(Reading(__opts__, _mirrors(), jid).end_time)


def get_jids() -> dict[str, Any]:
    """
    Return a summary of each job that was active within ``keep_jobs_seconds``.
    """
    return _read(Listing(__opts__, _mirrors()).jobs, _nothing_if)


def get_jids_filter(count: int, filter_find_job: bool = True) -> list[dict[str, Any]]:
    """
    Return the last ``count`` of the jobs that ``get_jids`` has, in order of JID.
    """
    return _read(lambda: Listing(__opts__, _mirrors()).last_jobs(int(count), filter_find_job))


def get_fun(fun: str) -> dict[str, Any]:
    """
    Return each minion's latest return of a function.
    """
    return _read(lambda: Listing(__opts__, _mirrors()).latest_returns(fun))


def get_minions() -> list[str]:
    """
    Return the ids of all minions that the ledger or a mirror knows.
    """
    return _read(Listing(__opts__, _mirrors()).minions)
