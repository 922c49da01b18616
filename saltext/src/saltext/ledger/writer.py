"""Writes that never fail Salt: each goes to the ledger, or else to the spool."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing
import time
from typing import Any, Mapping

from saltext.ledger import codec, credentials, drain, jids, nocache, originals, settings
from saltext.ledger.client import Client, timestamp
from saltext.ledger.errors import LedgerError, RefusedError, SpoolError
from saltext.ledger.notices import notice
from saltext.ledger.settings import Settings
from saltext.ledger.spool import Spool


def _text(name: Any) -> str | bytes:
    return name if isinstance(name, bytes) else str(name)


class Writer:
    """The ledger, as one of Salt's processes writes to it."""

    def __init__(self, opts: Mapping[str, Any]) -> None:
        self._opts = opts
        self.on_minion = opts.get("__role") == "minion"

    @functools.cached_property
    def settings(self) -> Settings:
        """Return the settings. Salt calls prep_jid for each return too, and that mostly needs none."""
        return settings.read(self._opts)

    def new_jid(self) -> str:
        """Allocate a JID, or else make one up."""
        with contextlib.suppress(LedgerError):  # the job's records will report it
            return Client(self.settings).new_jid()
        return jids.make_up(self.settings)

    def mark_nocache(self, jid: Any) -> None:
        """See to it that no result of a job is stored."""
        nocache.mark(self.settings, jid)
        if not self.on_minion:  # whose token writes only returns, and those say nocache themselves
            self.record("nocache", jid, {})

    def record(self, kind: str, jid: Any, data: Mapping[str, Any], minion: Any = None) -> None:
        """Store what Salt gave its job cache, or a minion its returner."""
        head = {"kind": kind, "jid": _text(jid), "origin": "salt:minion" if self.on_minion else "salt"}
        if kind == "return":
            head["minion"] = _text(minion)
        self._store(kind, jid, head, self._kept(jid, data))

    def record_event(
        self, tag: str, jid: Any, data: Mapping[str, Any], occurred: float | None = None
    ) -> None:
        """Store an event of the bus. The ledger reads the tag."""
        head = {"tag": tag, "origin": "salt:bus", **({"occurred": timestamp(occurred)} if occurred else {})}
        self._store("event", jid, head, self._kept(jid, data))

    def try_to_record(self, kind: str, jid: Any, data: Mapping[str, Any], **more: str) -> None:
        """Store what only spares the ledger a wait. It skips the spool, which a user of `salt` may lack."""
        head = {"kind": kind, "jid": _text(jid), "origin": "salt", "master": self.settings.master, **more}
        with contextlib.suppress(LedgerError):
            Client(self.settings).append(codec.encode({**head, "data": data}))

    def has_backlog(self) -> bool:
        """Return whether the ledger lacks records that wait in the spool."""
        return Spool(self.settings).has_backlog()

    def keep_draining(self) -> None:
        """Start a drain if there is a backlog."""
        minion = multiprocessing.parent_process() if self.on_minion else None
        if minion is not None and minion.pid is not None:
            drain.ensure_beside(self.settings, minion.pid)
        else:
            drain.ensure(self.settings)

    def forget_old(self) -> None:
        """Delete what this host keeps only for a while."""
        nocache.forget_old(self.settings)
        originals.forget_old(self.settings)
        Spool(self.settings).forget_old()

    def _kept(self, jid: Any, data: Mapping[str, Any]) -> Mapping[str, Any]:
        if "return" in data and (data.get("nocache") or nocache.is_marked(self.settings, self._opts, jid)):
            return {**data, "return": None, "nocache": True}
        return data

    def _master(self, data: Mapping[str, Any]) -> str:
        """Return the master's id. A minion may know no more of its master than an address."""
        if not self.on_minion:
            return self.settings.master
        master = self._opts.get("master") if self._opts.get("file_client") != "local" else None
        return str(data.get("master_id") or (master if isinstance(master, str) else ""))

    def _store(self, kind: str, jid: Any, head: dict[str, Any], data: Mapping[str, Any]) -> None:
        now, spool = time.time(), Spool(self.settings)
        head = {"occurred": timestamp(now), **head, "master": self._master(data)}
        what = f"the {kind} of job {jid!r}" + (f" from {head['minion']!r}" if "minion" in head else "")

        def for_disk() -> bytes:
            return codec.encode({**head, "data": credentials.blank(data)})

        try:
            record = codec.encode({**head, "data": data})
        except Exception as exc:  # Salt's encoder raises many kinds
            spool.lose("refused", jid, now, f"{what} cannot be encoded: {exc!r}")
            self.keep_draining()
            return
        try:
            Client(self.settings).append(record)
        except RefusedError as exc:
            spool.refuse(kind, jid, for_disk(), f"{what}: {exc}")
        except LedgerError as exc:
            notice("outage", "Records wait in the spool %s: %s", self.settings.spool_dir, exc)
            try:
                spool.put(kind, jid, for_disk(), now)
            except SpoolError as full:
                spool.lose("dropped", jid, now, f"{what}: {full}")
        self.keep_draining()
