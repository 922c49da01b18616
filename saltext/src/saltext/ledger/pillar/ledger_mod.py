"""
Give each minion its own services from the ledger's topology, with their options
and dependencies.

.. code-block:: yaml

    ext_pillar:
      - ledger: {}              # under the pillar key "ledger"
      # or: - ledger: {key: fleet}

While the ledger is down, a minion gets its last good answer with ``stale: True``.
Raising would make every state run refuse, so that is left for a minion that has
never had an answer: an empty one would say that it runs nothing.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import secrets
from typing import Any

from saltext.ledger import codec, private, settings
from saltext.ledger.client import Client, segment, timestamp
from saltext.ledger.errors import LedgerError
from saltext.ledger.notices import notice

__virtualname__ = "ledger"
__opts__: dict[str, Any]


def __virtual__() -> str:
    return __virtualname__


def ext_pillar(minion_id: str, pillar: Any, *_unused: Any, key: str = "ledger") -> dict[str, Any]:
    """
    Return ``{key: {revision, stale, services}}``, and with a stale answer its time as ``as_of``.
    """
    name = hashlib.sha256(segment(minion_id).encode()).hexdigest()
    path = os.path.join(__opts__["cachedir"], "ledger_pillar", f"{name}.v1")
    try:
        answer = Client(settings.read(__opts__)).get(f"/v1/topology/pillar/{segment(minion_id)}")
        if answer["revision"] == 0 and (_recall(path) or answer)["revision"] > 0:
            raise LedgerError(
                "the ledger has no topology, and had one: check its data, or apply the fleet file"
            )
    except LedgerError as exc:
        kept = _recall(path)
        if kept is None:
            raise LedgerError(f"{exc}; there is no earlier pillar of {minion_id!r}", exc.kind) from None
        notice("pillar", "Minions get their last good pillar: %s", exc)
        return {key: {**kept, "stale": True}}
    try:
        _keep(path, codec.encode(answer))
    except OSError as exc:
        notice("pillar cache", "Cannot keep pillars for an outage of the ledger: %s", exc)
        with contextlib.suppress(OSError):
            os.unlink(path)  # it is not the last good one any more
    return {key: {**answer, "stale": False}}


def _recall(path: str) -> dict[str, Any] | None:
    try:
        with open(path, "rb") as file:
            return {**codec.decode(file.read()), "as_of": timestamp(os.fstat(file.fileno()).st_mtime)}
    except (OSError, ValueError, TypeError):
        return None


def _keep(path: str, content: bytes) -> None:
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as old:
        if old.read() == content:
            os.utime(path)
            return
    private.make_directory(os.path.dirname(path))
    draft = f"{path}.{secrets.token_hex(8)}"
    try:
        with open(draft, "wb", opener=private.opener) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)
