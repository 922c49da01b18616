"""What `ledger doctor` asks of the extension, as the master's user. It stores nothing."""

from __future__ import annotations

import os
import time
from typing import Any, Mapping

from saltext.ledger import settings
from saltext.ledger.client import Client
from saltext.ledger.errors import LedgerError
from saltext.ledger.mirrors import Mirrors
from saltext.ledger.spool import Spool

# A drain that is under way delivers a record well within this many seconds.
_WATCH = 3.0


def examine(opts: Mapping[str, Any]) -> dict[str, Any]:
    """Try each server as a writer, and watch the spool."""
    config = settings.read(opts)
    servers = [_try(config._replace(url=url)) for url in config.urls()]
    spool = _watch(config, os.path.abspath(opts["cachedir"]))
    return {
        "url": config.url,
        "token": config.token,
        "ca_file": config.ca_file,
        "servers": servers,
        "spool": spool,
        "mistakes": _mistakes(opts),
    }


def _mistakes(opts: Mapping[str, Any]) -> list[str]:
    """Return what the extension would pass over: a setting or a mirror that does not exist."""
    mirrors = Mirrors(opts, {})
    return [f"there is no setting ledger.{name}" for name in settings.unknown(opts)] + [
        f"Salt cannot load the mirror {name}" for name in mirrors.names if not mirrors.has(name, "returner")
    ]


def _try(config: settings.Settings) -> dict[str, str]:
    try:
        Client(config).append_nothing()
    except LedgerError as exc:
        closed = config.url.startswith("unix://") and _is_closed(config.url[len("unix://") :])
        return {"url": config.url, "kind": "closed" if closed else exc.kind, "error": str(exc)}
    return {"url": config.url}


def _is_closed(socket: str) -> bool:
    try:
        os.stat(socket)
    except OSError as exc:
        return isinstance(exc, PermissionError)
    return not os.access(socket, os.W_OK)


def _watch(config: settings.Settings, cachedir: str) -> dict[str, Any]:
    # Salt makes its cachedir, and the extension all that is missing below the nearest directory.
    nearest = os.path.abspath(config.spool_dir)
    while not os.path.exists(nearest) and nearest != cachedir:
        nearest = os.path.dirname(nearest)
    if os.path.exists(nearest) and not (os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)):
        return {"spool_dir": config.spool_dir, "error": f"cannot write to {nearest}"}
    try:
        spool, deadline = Spool(config), time.monotonic() + _WATCH
        first = status = spool.status()
        while first["backlog"] and status["oldest"] == first["oldest"] and time.monotonic() < deadline:
            time.sleep(0.25)
            status = spool.status()
    except (LedgerError, OSError) as exc:
        return {"spool_dir": config.spool_dir, "error": str(exc)}
    return {**status, "draining": status["oldest"] != first["oldest"]}
