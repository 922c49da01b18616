"""The ``ledger.*`` settings in Salt's configuration."""

from __future__ import annotations

import os
from typing import Any, Mapping, NamedTuple

from saltext.ledger.errors import LedgerError


class Settings(NamedTuple):
    """Where the ledger is, and how to talk to it."""

    url: str
    token: str
    timeout: float


def read(opts: Mapping[str, Any]) -> Settings:
    """Read ``ledger.url`` and the rest, written flat or under a ``ledger`` key."""
    nested = opts.get("ledger")

    def option(name: str) -> Any:
        return opts.get(f"ledger.{name}") or (nested.get(name) if isinstance(nested, Mapping) else None)

    timeout = option("timeout") or 2
    if not isinstance(timeout, (int, float)) or timeout < 0:
        raise LedgerError(f"ledger.timeout must be a number of seconds, not {timeout!r}", "invalid")
    token = str(option("token") or "").strip()
    if not (token.isascii() and token.isprintable()):
        raise LedgerError("ledger.token must be the one line in the server's admin.token", "invalid")
    return Settings(str(option("url") or f"unix://{_data_directory()}/ledger.sock"), token, timeout)


def _data_directory() -> str:
    """Return the directory that ``ledger serve`` would choose for this user."""
    if chosen := os.environ.get("LEDGER_DATA"):
        return chosen
    if os.geteuid() == 0:
        return "/var/lib/ledger"
    state = os.environ.get("XDG_STATE_HOME", "")
    return os.path.join(state if os.path.isabs(state) else os.path.expanduser("~/.local/state"), "ledger")
