"""Results as they were before the ledger masked them, for Salt's own reads on this master.

The master holds the pillar in clear anyway. These files are closed to other users, and
are no records: they are not synced, and one that is lost leaves the masked result.
"""

from __future__ import annotations

import contextlib
import os
import secrets
import time
from typing import Any, Iterable, Mapping

from saltext.ledger import codec, private
from saltext.ledger.notices import notice
from saltext.ledger.settings import Settings

# A return can be read a moment before its writer has the receipt.
_WRITER_LAG = 0.5


def _directory(settings: Settings) -> str:
    return os.path.join(settings.spool_dir, "originals")


def _path(settings: Settings, jid: Any, minion: Any) -> str:
    return os.path.join(_directory(settings), f"{private.job_key(jid)}-{private.job_key(minion)}")


def keep(settings: Settings, receipt: Mapping[str, Any]) -> None:
    """Keep the original in a receipt, if it has one."""
    if not settings.keep_originals or not (original := receipt.get("original")):
        return
    path = _path(settings, original["jid"], original["minion"])
    try:
        private.claim_directory(settings.spool_dir)
        private.make_directory(_directory(settings))
        with open(unfinished := f"{path}.{secrets.token_hex(6)}", "xb", opener=private.opener) as file:
            file.write(codec.encode(original["return"]))
        os.replace(unfinished, path)
    except OSError as exc:
        notice("originals", "Salt will read masked results (%s): check ledger.spool_dir", exc)


def restored(settings: Settings, jid: Any, minion: Any, data: dict[str, Any]) -> dict[str, Any]:
    """Return a stored return with its original result, if this process may read one that has not expired."""
    with contextlib.suppress(OSError, ValueError), open(_path(settings, jid, minion), "rb") as file:
        if time.time() - os.fstat(file.fileno()).st_mtime < settings.keep_originals:
            return {**data, "return": codec.decode(file.read())}
    return data


def await_writers(settings: Settings, jid: Any, minions: Iterable[Any]) -> None:
    """Wait briefly for the originals of returns that were stored just now."""
    deadline = time.monotonic() + (_WRITER_LAG if settings.keep_originals else 0)
    for minion in minions:
        while not os.path.exists(_path(settings, jid, minion)) and time.monotonic() < deadline:
            time.sleep(0.005)


def forget_old(settings: Settings) -> None:
    """Delete those that have expired."""
    private.expire(_directory(settings), settings.keep_originals)
