"""Which part of Salt is calling. Its job cache's interface does not say, so the stack has to.

A read that cannot tell raises, because an empty answer would mean "no such job".
But some of Salt's callers only consult the cache on their way to the event bus.
An error makes them drop the returns that are there, so they get another answer.

Other callers know more of a job than they pass on, such as the hosts of salt-ssh.
That is read from their variables.
"""

from __future__ import annotations

import os
import sys
import threading
import traceback
from typing import Any, Iterator, Mapping

# Each set has files of Salt, with a function in them.
# It forwards a job's load with its first return, and forwards no load that is empty.
SYNDIC = {("minion.py", "_process_event")}
# They listen for a job's returns unless its load is empty.
LISTENERS = {
    ("client/__init__.py", "get_iter_returns"),
    ("client/__init__.py", "get_returns"),
    ("client/__init__.py", "get_cli_static_event_returns"),
    ("client/__init__.py", "get_event_iter_returns"),
}
# They save the load of a salt-ssh job.
SSH = {("client/ssh/__init__.py", "run"), ("client/ssh/__init__.py", "run_iter")}
# It is given each return, and passes on none if job_cache is off.
STORE_JOB = {("utils/job.py", "_store_job"), ("utils/job.py", "store_job")}
# It takes the returns of minions that another master serves.
FROM_SYNDIC = {("master.py", "_syndic_return"), ("daemons/masterapi.py", "_syndic_return")}
# They are the master's processes that last, and of which it has one each.
MAINTENANCE, EVENT_RETURN = {("master.py", "run")}, {("utils/event.py", "run")}
# They take the returns so far, and then listen or ask again for the rest.
_COLLECTORS = {
    ("client/__init__.py", "get_full_returns"),
    ("client/__init__.py", "get_cli_returns"),
    ("master.py", "pub_ret"),
    ("master.py", "_sync_pub_ret"),
    ("daemons/masterapi.py", "pub_ret"),
    ("daemons/masterapi.py", "minion_publish"),
    ("engines/slack.py", "get_jobs_from_runner"),
    ("engines/slack_bolt_engine.py", "get_jobs_from_runner"),
}


def each(callers: set[tuple[str, str]]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield the name and the variables of each of these on this thread's stack, the innermost first."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        code = frame.f_code
        # Only a path's end counts: Salt's loader resolves links, and Python's imports do not.
        if any(
            code.co_name == function and code.co_filename.replace(os.sep, "/").endswith(f"/salt/{file}")
            for file, function in callers
        ):
            yield code.co_name, frame.f_locals


def variables(callers: set[tuple[str, str]]) -> Mapping[str, Any] | None:
    """Return those of the innermost of these, if one is on the stack."""
    return next((found for _, found in each(callers)), None)


def among(callers: set[tuple[str, str]]) -> bool:
    """Return whether one of these is on this thread's stack."""
    return variables(callers) is not None


def collects(opts: Mapping[str, Any]) -> bool:
    """Return whether the caller will come by a job's further returns by itself."""
    # An asynchronous worker's pub_ret hands the call to a thread, and is not on that one's stack.
    if opts.get("master_async_mworker") and threading.current_thread() is not threading.main_thread():
        return among(_COLLECTORS | {("client/__init__.py", "get_cache_returns")})
    return among(_COLLECTORS)
