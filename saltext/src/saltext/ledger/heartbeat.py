"""Keep a job open while one of the master's own processes carries it out.

No minion could answer a probe for an orchestration, a salt-ssh job or the pause in a batch.
"""

from __future__ import annotations

import contextlib
import threading
import time
from typing import Any, Callable, Mapping

from saltext.ledger import settings
from saltext.ledger.client import Client, segment
from saltext.ledger.errors import LedgerError
from saltext.ledger.writer import Writer

_FUN = "runner.ledger.running"
# Waits, in seconds. Most jobs end before the first, and cost no request.
_FIRST, _RETRY = 1.0, 15.0


def start(opts: Mapping[str, Any], jid: Any, alive: Callable[[], object]) -> None:
    """Send heartbeats from a thread, for as long as the job is alive and the ledger waits for it."""
    with contextlib.suppress(RuntimeError):  # Python starts no thread while it shuts down
        threading.Thread(
            target=_beat, args=(dict(opts), jid, alive), name="ledger-heartbeat", daemon=True
        ).start()


def _beat(opts: Mapping[str, Any], jid: Any, alive: Callable[[], object]) -> None:
    config = settings.read(opts)
    client, interval = Client(config), 0.0
    time.sleep(_FIRST)
    while alive():
        try:
            if interval:
                if client.get_patiently(f"/v1/jobs/{segment(jid)}/summary")["status"] != "running":
                    return
                data = {"fun": _FUN, "id": config.master, "tgt": config.master, "return": {"jid": jid}}
                Writer(opts).try_to_record("return", client.new_jid(), data, minion=config.master)
            interval = client.get_patiently("/v1/overdue")["heartbeat_seconds"]
        except LedgerError as exc:
            if exc.kind == "not_found" and not Writer(opts).has_backlog():
                return
            interval = interval or _RETRY
        time.sleep(interval)
