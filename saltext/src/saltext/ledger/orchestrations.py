"""Show an orchestration while it runs. Salt tells its job cache of a runner only when that ends."""

from __future__ import annotations

import contextlib
import os
import weakref
from datetime import datetime, timezone
from typing import Any, Callable, Mapping

import psutil
import salt.payload

from saltext.ledger import callers, heartbeat
from saltext.ledger.writer import Writer

_RUNNER_OR_STEP = {("client/mixins.py", "low"), ("state.py", "call")}

# The JIDs that this process has announced, for as long as their runners' clients live.
_announced: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()


def _is_orchestration(data: Mapping[str, Any]) -> bool:
    return str(data.get("fun")).startswith(("runner.state.orch", "runner.state.sls"))


def _will_return(opts: Mapping[str, Any]) -> bool:
    """Return whether Salt will tell of a runner's end. If not, its start would only go missing."""
    return bool(opts.get("runner_returns", True) and opts.get("job_cache") and not opts.get("ext_job_cache"))


def _announce(opts: Mapping[str, Any], data: Mapping[str, Any], alive: Callable[[], object]) -> None:
    """Record a runner's start as the bus had it, so that the two count as one."""
    if _is_orchestration(data) and _will_return(opts):
        began = None
        with contextlib.suppress(KeyError, ValueError):
            began = datetime.fromisoformat(data["_stamp"]).replace(tzinfo=timezone.utc).timestamp()
        Writer(opts).record_event(f"salt/run/{data['jid']}/new", data["jid"], data, began)
    heartbeat.start(opts, data["jid"], alive)


def note_child(opts: Mapping[str, Any], jid: Any) -> None:
    """Place a job under the orchestrations on this thread's stack, if there are any."""
    step = None
    for function, variables in callers.each(_RUNNER_OR_STEP):
        if function == "call":
            step = step or variables["low"].get("__id__")
        elif _is_orchestration(data := variables.get("data", {})) and _will_return(opts):
            parent, known = data["jid"], data["jid"] in _announced
            if not known:
                _announced[parent] = variables["self"]
                _announce(opts, data, weakref.ref(variables["self"]))
            if step:  # else a template has started it
                Writer(opts).record("expect", jid, {"minions": [], "parent": parent, "step": str(step)})
            if known:
                return
            jid, step = parent, None


def announce_running(opts: Mapping[str, Any], known: set[str]) -> set[str]:
    """Announce the runners that Salt 3008 lists, even before their first child. Return all that it lists."""
    directory = os.path.join(opts["cachedir"], "proc")
    found = set()
    for jid in os.listdir(directory) if os.path.isdir(directory) else ():
        path = os.path.join(directory, jid)
        with contextlib.suppress(Exception):  # it may be half written, or gone
            if jid not in known:
                with open(path, "rb") as file:
                    data = salt.payload.loads(file.read())
                alive = _while_listed(path, data.pop("pid"))
                if alive() and data["fun"].startswith("runner."):
                    _announce(opts, data, alive)
            found.add(jid)
    return found


def _while_listed(path: str, pid: int) -> Callable[[], bool]:
    return lambda: os.path.exists(path) and psutil.pid_exists(pid)
