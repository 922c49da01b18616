"""The ``ledger.*`` settings in Salt's configuration."""

from __future__ import annotations

import os
import re
from typing import Any, Mapping, NamedTuple

# With the spool's sync, a call then gives up within two seconds.
_TIMEOUT = 1.5
_SPOOL_MAX_BYTES = 1 << 30
KEEP_ORIGINALS = 3600


class Settings(NamedTuple):
    """Where the ledger is, how to talk to it, and what to do without it."""

    url: str  # or several, with commas
    ca_file: str
    token: str
    timeout: float
    mirrors: tuple[str, ...]
    spool_dir: str
    spool_max_bytes: int
    master: str  # this master's id, or "" on a minion
    minion: str  # this minion's id, or "" on a master
    # A wrong setting fails each request and not the reading, so that the spool still takes the records.
    fault: str
    keep_originals: float = 0  # seconds
    revisions: bool = True

    def urls(self) -> list[str]:
        """Return the servers. A comma ends a URL only where another begins: a path may have one."""
        return [url.strip() for url in re.split(r",(?=\s*\w+://)", self.url)]


def read(opts: Mapping[str, Any]) -> Settings:
    """Read ``ledger.url`` and the rest, written flat or under a ``ledger`` key."""
    nested = _nested(opts)
    faults = []

    def option(name: str) -> Any:
        flat = opts.get(f"ledger.{name}")
        return nested.get(name) if flat is None else flat

    def number(name: str, unit: str, default: float) -> float:
        value = option(name)
        if isinstance(value, (int, float)) and not isinstance(value, bool) and 0 < value < 1e18:
            return value
        if value is not None:
            faults.append(f"ledger.{name} must be a number of {unit} above 0, not {value!r}")
        return default

    token = str(option("token") or "").strip()
    if not (token.isascii() and token.isprintable()):
        faults.append("ledger.token must be the one line that `ledger token create` prints")
    url = option("url") or f"unix://{_data_directory()}/ledger.sock"
    mirrors = option("mirrors") or []
    names = mirrors if isinstance(mirrors, (list, tuple)) else str(mirrors).split(",")
    host, on_minion = str(opts.get("id") or ""), opts.get("__role") == "minion"
    keep = 0 if option("keep_originals") == 0 else number("keep_originals", "seconds", KEEP_ORIGINALS)
    # Only a master that reads its jobs from the ledger has a use for them.
    unread = on_minion or (opts.get("master_job_cache") == "local_cache" and not opts.get("ext_job_cache"))
    return Settings(
        url=",".join(map(str, url)) if isinstance(url, (list, tuple)) else str(url),
        ca_file=str(option("ca_file") or ""),
        token=token,
        timeout=number("timeout", "seconds", _TIMEOUT),
        mirrors=tuple(dict.fromkeys(str(name).strip() for name in names)),
        # Salt's processes differ in their working directories, and must share one spool.
        spool_dir=os.path.join(opts.get("cachedir", ""), str(option("spool_dir") or "ledger_spool")),
        spool_max_bytes=int(number("spool_max_bytes", "bytes", _SPOOL_MAX_BYTES)),
        master="" if on_minion else host,
        minion=host if on_minion else "",
        fault="; ".join(faults),
        keep_originals=0 if unread else keep,
        revisions=option("revisions") is not False,
    )


def unknown(opts: Mapping[str, Any]) -> list[str]:
    """Return the names under ``ledger`` that are no settings."""
    given = {str(key)[len("ledger.") :] for key in opts if str(key).startswith("ledger.")}
    given.update(map(str, _nested(opts)))
    return sorted(given - (set(Settings._fields) - {"master", "minion", "fault"}))


def _nested(opts: Mapping[str, Any]) -> Mapping[str, Any]:
    nested = opts.get("ledger")
    return nested if isinstance(nested, Mapping) else {}


def _data_directory() -> str:
    """Return the directory that ``ledger serve`` would choose for this user."""
    if chosen := os.environ.get("LEDGER_DATA"):
        return chosen
    if not hasattr(os, "geteuid") or os.geteuid() == 0:
        return "/var/lib/ledger"
    state = os.environ.get("XDG_STATE_HOME", "")
    return os.path.join(state if os.path.isabs(state) else os.path.expanduser("~/.local/state"), "ledger")
