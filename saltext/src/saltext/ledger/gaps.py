"""Notes of the records that a master or a minion has lost, which wait until the ledger has them.

A note's cause, period and count are in its file's name, so it can be kept on a disk that has no
block left. A rename succeeds for one process only, so writers need no lock. The content lists
the jobs. A drain seals a note before it sends it, so a repeat says the same under the same id.
"""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import threading
import urllib.parse
from typing import Any, Callable, NamedTuple

from saltext.ledger import private
from saltext.ledger.client import segment, timestamp
from saltext.ledger.settings import Settings

_NAME = re.compile(r"([0-9a-f]{32})-([a-z]+)-(\d+)-(\d+)-(\d+)-(named|unnamed)\.(open|sealed)")
# The ledger's limits. A note with more jobs goes by its period alone.
_MAX_JOBS, _MAX_JID = 1000, 1024


class _Note(NamedTuple):
    id: str
    cause: str
    first: int  # in microseconds, as is last
    last: int
    records: int
    jobs: str  # "named" while the file lists every job that has lost a record
    state: str

    def name(self) -> str:
        return f"{self.id}-{self.cause}-{self.first}-{self.last}-{self.records}-{self.jobs}.{self.state}"

    def plus(self, at: int, named: bool) -> _Note:
        grown = self._replace(first=min(self.first, at), last=max(self.last, at), records=self.records + 1)
        return grown if named else grown._replace(jobs="unnamed")


def _empty(cause: str, at: int) -> _Note:
    return _Note(secrets.token_hex(16), cause, at, at, 0, "named", "open")


class _Unwritten:
    """The notes that this process could not write at all, by directory. They end with it."""

    def __init__(self) -> None:
        self.mutex = threading.Lock()
        self.notes: dict[str, list[_Note]] = {}


_unwritten = _Unwritten()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Unwritten.__init__(_unwritten))


class Gaps:
    """The notes of one spool."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._dir = settings, os.path.join(settings.spool_dir, "gaps")

    def waiting(self) -> bool:
        """Return whether the ledger has yet to learn of a loss."""
        return bool(_unwritten.notes.get(self._dir) or self._notes())

    def add(self, cause: str, jid: Any, occurred: float) -> None:
        """Note one lost record. Its JID is None if that is not known."""
        at = max(int(occurred * 1e6), 0)
        try:
            private.claim_directory(self._settings.spool_dir)
            private.make_directory(self._dir)
            while not self._count(cause, jid, at):
                pass
        except OSError:
            self._remember(cause, at)
        with contextlib.suppress(OSError):
            private.sync_directory(self._dir)

    def _count(self, cause: str, jid: Any, at: int) -> bool:
        """Add to the open note of a cause. Return False if another process has renamed that first."""
        note = next((n for n in self._notes() if (n.cause, n.state) == (cause, "open")), None)
        if note is None:
            note = _empty(cause, at)
            private.touch(self._path(note))
        try:
            named = note.jobs == "named" and _list_job(self._path(note), jid)
            os.rename(self._path(note), self._path(note.plus(at, named)))
        except FileNotFoundError:
            return False
        return True

    def _remember(self, cause: str, at: int) -> None:
        with _unwritten.mutex:
            notes = _unwritten.notes.setdefault(self._dir, [])
            note = next((n for n in notes if (n.cause, n.state) == (cause, "open")), _empty(cause, at))
            notes[:] = [*(n for n in notes if n != note), note.plus(at, named=False)]

    def deliver(self, send: Callable[[dict[str, Any]], None]) -> None:
        """Send each note, and forget it once ``send`` has returned."""
        # The sealed go first, so that a ledger which takes none leaves the open ones to grow.
        for note in sorted(self._notes(), key=lambda note: note.state == "open"):
            sealed = note._replace(state="sealed")
            with contextlib.suppress(FileNotFoundError):  # it has grown, and waits for the next attempt
                os.rename(self._path(note), self._path(sealed))
                private.sync_directory(self._dir)
                if sealed.records:
                    send(self._document(sealed))
                os.unlink(self._path(sealed))
        notes = _unwritten.notes.get(self._dir, [])
        while True:
            with _unwritten.mutex:
                if not notes:
                    return
                notes[0] = note = notes[0]._replace(state="sealed")
            send(self._document(note))
            with _unwritten.mutex:
                notes[:] = [other for other in notes if other != note]

    def _document(self, note: _Note) -> dict[str, Any]:
        host = (
            {"minion": self._settings.minion} if self._settings.minion else {"master": self._settings.master}
        )
        document = {"id": note.id, **host, "cause": note.cause, "count": note.records}
        document.update({"from": timestamp(note.first / 1e6), "until": timestamp(note.last / 1e6)})
        if note.jobs == "named":
            with open(self._path(note), "rb") as file:
                jids = [urllib.parse.unquote_to_bytes(line) for line in dict.fromkeys(file.read().split())]
            # Writers who met may have passed the limit together.
            if len(jids) <= _MAX_JOBS and all(len(jid) <= _MAX_JID for jid in jids):
                document["jids"] = [_as_text(jid) for jid in jids]
        return document

    def _notes(self) -> list[_Note]:
        try:
            found = filter(None, map(_NAME.fullmatch, sorted(os.listdir(self._dir))))
        except OSError:
            return []
        return [_Note(m[1], m[2], int(m[3]), int(m[4]), int(m[5]), m[6], m[7]) for m in found]

    def _path(self, note: _Note) -> str:
        return os.path.join(self._dir, note.name())


def _as_text(jid: bytes) -> str | bytes:
    with contextlib.suppress(UnicodeDecodeError):
        return jid.decode()
    return jid


def _list_job(path: str, jid: Any) -> bool:
    """See to it that a note's file lists a job, and return whether it does."""
    try:
        if jid is None or not (line := segment(jid).encode()):
            return False
        with open(path, "r+b", opener=lambda name, flags: os.open(name, flags | os.O_APPEND)) as file:
            if line in (listed := file.read().split()):
                return True
            if len(listed) >= _MAX_JOBS:
                return False
            file.write(b"\n" + line + b"\n")  # the first ends a line that a crash has torn
            file.flush()
            os.fsync(file.fileno())
    except FileNotFoundError:
        raise
    except (OSError, UnicodeError):
        return False
    return True
