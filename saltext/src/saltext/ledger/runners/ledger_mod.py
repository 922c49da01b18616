"""
Ask the ledger about jobs, minions and states, retry a job, and roll commands out over its topology.

The answers are those of the ``ledger`` command's ``--json``, and so are the exit
codes: 1 the job failed, 2 bad input, 3 not found, 4 time ran out or minions are
missing, 5 the ledger is unavailable.
"""

from __future__ import annotations

import contextlib
import json
import re
import time
from typing import Any, Iterator

from saltext.ledger import drain, settings
from saltext.ledger.client import Client, segment
from saltext.ledger.errors import LedgerError, RemovedError
from saltext.ledger.retry import retry as _retry
from saltext.ledger.rollout import Request, Rollout
from saltext.ledger.spool import Spool

__virtualname__ = "ledger"
__opts__: dict[str, Any]
__context__: dict[str, Any]
__jid__: str
__user__: str

_STATUS_CODES = {"failed": 1, "incomplete": 4}
_ERROR_CODES = {"invalid": 2, "limit": 2, "unauthorized": 2, "forbidden": 2, "not_found": 3}
_APPEAR_SECONDS, _POLL_SECONDS = 10, 30


def __virtual__() -> str:
    return __virtualname__


def jobs(
    function: str | None = None,
    target: str | None = None,
    user: str | None = None,
    minion: str | None = None,
    status: str | list[str] | None = None,
    metadata: dict[str, Any] | str | None = None,
    since: str | None = None,
    until: str | None = None,
    all: bool = False,
    limit: int = 50,
    fun: str | None = None,
    service: str | None = None,
    source: str | None = None,
) -> Any:
    """
    List jobs, newest first. ``function`` (or ``fun``) and ``target`` are globs;
    ``all`` includes probes and look-ups; ``limit=0`` is no limit.

    CLI Example:

    .. code-block:: bash

        salt-run ledger.jobs function='state.*' status=failed since=2h
        salt-run ledger.jobs minion=web01 metadata='{ticket: CHG-1}'
    """
    with _answer() as answer:
        answer.value = list(
            _client().items(
                "/v1/jobs",
                _most(limit),
                fun=function or fun,
                tgt=target,
                user=user,
                minion=minion,
                service=service,
                source=source,
                status=status,
                metadata=list(_pairs(metadata)) if isinstance(metadata, dict) else metadata,
                since=since,
                until=until,
                all=all,
            )
        )
    return answer.value


def job(jid: str = "last", minion: str | None = None, failed: bool = False) -> Any:
    """
    Show a job, with each minion's verdict and its reason. The exit code is 1 if
    the job failed, and 4 if minions are missing.

    CLI Example:

    .. code-block:: bash

        salt-run ledger.job 20260131120000000001
        salt-run ledger.job last failed=True
    """
    with _answer() as answer:
        client = _client()
        path = _job_path(client, jid)
        answer.value = client.get(path, minion=minion, verdict="failed" if failed else None)
        answer.code = _STATUS_CODES.get(answer.value["status"], 0)
    return answer.value


def wait(jid: str = "last", timeout: float | str = 0) -> Any:
    """
    Wait until no minion of a job is pending, then show it. ``timeout`` is in
    seconds, or such as ``10m``; 0 is for ever. A batch run can look complete
    between slices.

    CLI Example:

    .. code-block:: bash

        salt-run ledger.wait 20260131120000000001 timeout=600
    """
    with _answer() as answer:
        client, seconds = _client(), _seconds(timeout)
        path, deadline = _job_path(client, jid) + "/wait", time.monotonic() + seconds
        step: float = _APPEAR_SECONDS
        while True:
            left = deadline - time.monotonic()
            last = bool(seconds) and left <= step
            try:
                answer.value = client.get(path, wait=max(left, 0.001) if last else step)
                if last or answer.value["status"] != "running":
                    break
            except LedgerError as exc:
                if last or not seconds or exc.kind != "not_found" or isinstance(exc, RemovedError):
                    raise
            step = _POLL_SECONDS
        answer.code = {"running": 4, **_STATUS_CODES}.get(answer.value["status"], 0)
    return answer.value


def minion(id: str, limit: int = 20, all: bool = False) -> Any:
    """
    Show a minion's history, and for each state that fails on it, the last run
    in which it passed and the first in which it failed.

    CLI Example:

    .. code-block:: bash

        salt-run ledger.minion web01
    """
    with _answer() as answer:
        client, path = _client(), f"/v1/minions/{segment(id)}"
        found = client.get(path)
        answer.value = {**found, "history": list(client.items(path + "/history", _most(limit), all=all))}
    return answer.value


def changes(
    name: str | None = None,
    state: str | None = None,
    sls: str | None = None,
    minion: str | None = None,
    since: str | None = None,
    until: str | None = None,
    corrective: bool = False,
    limit: int = 50,
) -> Any:
    """
    List what states really changed, newest first. The filters are globs, and
    ``name`` is the file, package or service.

    CLI Example:

    .. code-block:: bash

        salt-run ledger.changes name=/etc/nginx/nginx.conf since=7d
    """
    period = {"since": since, "until": until}
    return _list(
        "/v1/changes", limit, name=name, state=state, sls=sls, minion=minion, corrective=corrective, **period
    )


def states(
    failing: bool = False,
    drifted: bool = False,
    flapping: bool = False,
    slow: bool = False,
    state: str | None = None,
    sls: str | None = None,
    minion: str | None = None,
    limit: int = 0,
) -> Any:
    """
    List each state across the fleet. Each of the four switches adds to the list.

    CLI Example:

    .. code-block:: bash

        salt-run ledger.states flapping=True
    """
    only = _chosen(failing=failing, drifted=drifted, flapping=flapping, slow=slow)
    return _list("/v1/states", limit, only=only, state=state, sls=sls, minion=minion)


def state(id: str, minion: str | None = None, limit: int = 0) -> Any:
    """
    Show one state on each minion, since when it has been so, and its recent runs.

    CLI Example:

    .. code-block:: bash

        salt-run ledger.state nginx
    """
    return _list(f"/v1/states/{segment(id)}", limit, minion=minion)


def search(
    text: str,
    minion: str | None = None,
    function: str | None = None,
    since: str | None = None,
    until: str | None = None,
    limit: int = 100,
    fun: str | None = None,
) -> Any:
    """
    Find a text in arguments, output, messages and diffs, newest first. Salt reads
    an argument as YAML, so quote a text with a colon or a number twice.

    CLI Example:

    .. code-block:: bash

        salt-run ledger.search 'no space left' since=7d
        salt-run ledger.search '"error: 0755"'
    """
    with _answer() as answer:
        if not isinstance(text, str):  # even a number may have been 12:30 or 0755
            raise LedgerError(
                f"Salt has read the text as {text!r}: quote it twice, as in '\"text\"'", "invalid"
            )
        query = {"text": text, "minion": minion, "fun": function or fun, "since": since, "until": until}
        answer.value = list(_client().items("/v1/search", _most(limit), **query))
    return answer.value


def diff(before: str, after: str = "last", minion: str | None = None, limit: int = 0) -> Any:
    """
    Show the states that broke, healed, came, went or slowed from one job to another.

    CLI Example:

    .. code-block:: bash

        salt-run ledger.diff 20260131120000000001 last
    """
    with _answer() as answer:
        client = _client()
        path = _job_path(client, before) + "/diff"
        answer.value = list(client.items(path, _most(limit), to=_jid(client, after), minion=minion))
    return answer.value


def targets(jid: str = "last", failed: bool = False, missing: bool = False) -> Any:
    """
    List a job's minions, or those that failed or are missing.

    CLI Example:

    .. code-block:: bash

        salt-run ledger.targets last failed=True
    """
    with _answer() as answer:
        client = _client()
        path = _job_path(client, jid) + "/targets"
        answer.value = list(client.items(path, verdict=_chosen(failed=failed, missing=missing)))
    return answer.value


def retry(jid: str, force: bool = False) -> Any:
    """
    Run a job again on its failed and missing minions, but for those that an
    earlier retry has mended, and wait for it. The new job
    is listed under the first. A job whose arguments were masked is refused, and
    without ``force`` so is one that ran in batches.

    CLI Example:

    .. code-block:: bash

        salt-run ledger.retry 20260131120000000001
    """
    with _answer("interrupted: a job that has been published goes on") as answer:
        answer.value = _retry(__opts__, _jid(_client(), jid, but="runner.ledger.retry"), force)
        answer.code = _STATUS_CODES.get(answer.value["status"], 0)
    return answer.value


def rollout(
    command: str,
    services: str | list[str] | None = None,
    reverse: bool = False,
    batch: int | str | None = None,
    test: bool = False,
    failhard: bool = False,
    resume: bool | str | None = None,
) -> Any:
    """
    Run each service's steps for a command on its units, in dependency order. A
    service starts only when those it depends on have finished well.

    services
        Only these, as a list or with commas.
    reverse
        Dependents first, as for stopping.
    batch
        Take this many of a service's minions, or such as ``25%``, through all
        steps at a time.
    test
        Run state functions with ``test=True``, and only list the other steps.
    failhard
        Start no further batch of a service in which a minion has failed.
    resume
        By default a rollout that was interrupted goes on where it stopped. With
        ``True`` or a JID one that failed does too, and ``False`` starts afresh.

    CLI Example:

    .. code-block:: bash

        salt-run ledger.rollout start
        salt-run ledger.rollout deploy services=prod:web batch=25% test=True
        salt-run ledger.rollout stop reverse=True
    """
    with _answer("interrupted: steps that have begun go on, and running this again resumes it") as answer:
        request = Request.read(command, services, reverse, batch, test, failhard, resume)
        answer.value = Rollout(__opts__, __jid__, __user__, request).run()
        answer.code = _STATUS_CODES.get(answer.value["status"], 0)
    return answer.value


def status() -> Any:
    """
    Show whether the ledger answers, and this host's spool: the records that wait
    in it, and how many it has dropped, had refused or found damaged.

    CLI Example:

    .. code-block:: bash

        salt-run ledger.status
    """
    with _answer() as answer:
        config = settings.read(__opts__)
        answer.value = {"url": config.url, "reachable": True}
        try:
            Client(config).get("/v1/loads", limit=1)
        except LedgerError as exc:
            answer.value.update(reachable=False, reason=str(exc))
        answer.value.update(Spool(config).status(), mirrors=list(config.mirrors))
        drain.ensure(config)
    return answer.value


def _client() -> Client:
    return Client(settings.read(__opts__))


class _Answer:
    value: Any = None
    code = 0


@contextlib.contextmanager
def _answer(interrupted: str = "interrupted") -> Iterator[_Answer]:
    """Report failure as Salt needs it: a runner that raises makes salt-run exit 0."""
    answer = _Answer()
    try:
        yield answer
    except LedgerError as exc:
        answer.value = {"error": {"kind": exc.kind, "message": str(exc)}}
        answer.code = _ERROR_CODES.get(exc.kind, 5)
    except SystemExit:  # Salt's answer to Ctrl-C, which it would print as a traceback
        answer.value, answer.code = {"error": {"kind": "interrupted", "message": interrupted}}, 130
    if answer.code:
        # salt-run reads the first, and an orchestration the second.
        answer.value["retcode"] = __context__["retcode"] = answer.code


def _list(path: str, limit: int, **query: Any) -> Any:
    with _answer() as answer:
        answer.value = list(_client().items(path, _most(limit), **query))
    return answer.value


def _chosen(**switches: bool) -> str | None:
    return ",".join(name for name, on in switches.items() if on) or None


def _jid(client: Client, jid: Any, but: str | None = None) -> Any:
    """Resolve ``last``, past the jobs of one function."""
    if jid != "last" or client.find("/v1/jobs/{jid}/summary", jid) is not None:
        return jid
    for newest in client.items("/v1/jobs", 100 if but else 1):
        if not but or newest["fun"] != but:
            return newest["jid"]
    raise LedgerError("there is no last job: the ledger has none yet", "not_found")


def _job_path(client: Client, jid: Any) -> str:
    return f"/v1/jobs/{segment(_jid(client, jid))}"


def _most(limit: Any) -> int | None:
    if not isinstance(limit, int) or limit < 0:
        raise LedgerError("limit must be a number, or 0 for all", "invalid")
    return limit or None


def _seconds(timeout: Any) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([smh]?)", str(timeout))
    if not match:
        raise LedgerError("timeout must be a number of seconds, or such as 10m", "invalid")
    return float(match[1]) * {"": 1, "s": 1, "m": 60, "h": 3600}[match[2]]


def _pairs(metadata: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in metadata.items():
        if isinstance(value, dict):
            yield from _pairs(value, f"{prefix}{key}.")
            continue
        for item in value if isinstance(value, list) else [value]:
            yield f"{prefix}{key}={item if isinstance(item, str) else json.dumps(item)}"
