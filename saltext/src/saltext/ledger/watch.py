"""A thread in the master that asks minions about long jobs, as the salt command would.

Nobody does so after ``salt --async``. The ledger knows which minions it is about to declare
missing, but only the master can reach them. The thread also keeps the timeline of revisions.
"""

from __future__ import annotations

import contextlib
import os
import threading
import time
from typing import Any, Mapping

import salt.client

from saltext.ledger import orchestrations, revisions, settings
from saltext.ledger.client import Client
from saltext.ledger.errors import LedgerError
from saltext.ledger.notices import notice
from saltext.ledger.writer import Writer

_LONGEST_PAUSE, _TIDY_EVERY = 5.0, 60.0

# Salt may load the returner again and again in one process, and a fork has no threads.
_watching: set[int] = set()


def ensure(opts: Mapping[str, Any]) -> None:
    """Start this process's thread, unless it runs."""
    if os.getpid() not in _watching:
        with contextlib.suppress(RuntimeError):  # the next call tries again
            threading.Thread(target=_watch, args=(dict(opts),), name="ledger-watch", daemon=True).start()
            _watching.add(os.getpid())


def _watch(opts: dict[str, Any]) -> None:
    config = settings.read(opts)
    pause = _LONGEST_PAUSE
    runners: set[str] = set()
    tidied = observe_at = 0.0
    while True:
        # Salt calls clean_old_jobs only of its master_job_cache.
        if time.monotonic() - tidied > _TIDY_EVERY:
            Writer(opts).forget_old()
            tidied = time.monotonic()
        if (began := time.monotonic()) >= observe_at:
            revisions.observe(opts)
            observe_at = began + max(
                _LONGEST_PAUSE, 100 * (time.monotonic() - began)
            )  # a large tree less often
        try:
            runners = orchestrations.announce_running(opts, runners)
            overdue = Client(config).get_patiently("/v1/overdue", master=config.master)
            pause = min(overdue["poll_seconds"], _LONGEST_PAUSE)
            for job in overdue["jobs"]:
                _probe(opts, job["jid"], job["minions"])
        except LedgerError:
            pass  # the writes report an outage, and nobody goes missing during one
        except Exception as exc:  # Salt's client raises many kinds
            notice("probes", "Cannot ask minions about their jobs, so they may be declared missing: %r", exc)
        time.sleep(pause)


def _probe(opts: Mapping[str, Any], jid: str, minions: list[str]) -> None:
    with salt.client.get_local_client(mopts=opts) as local:
        local.run_job(
            minions, "saltutil.find_job", [jid], tgt_type="list", timeout=opts["gather_job_timeout"]
        )
