"""Records that wait on disk for the ledger. docs/reference/format.md describes the files.

Each is a file of its own, so that writers need no lock and damage costs one
record. Its name gives its order, its job and its kind.
"""

from __future__ import annotations

import contextlib
import logging
import os
import re
import secrets
import time
import zlib
from datetime import datetime, timezone
from typing import Any, Iterator, NamedTuple

from saltext.ledger import private
from saltext.ledger.errors import SpoolError
from saltext.ledger.gaps import Gaps
from saltext.ledger.settings import KEEP_ORIGINALS, Settings

log = logging.getLogger(__name__)

_NAME = re.compile(r"(\d{20})-([0-9a-f]{32})-([a-z]+)-[0-9a-f]+\.v1")
_UNFINISHED, _ABANDONED_AFTER = ".part", 600
_BLOCK = 4096
_LOSSES = ("dropped", "refused", "damaged")


def _blocks(size: int) -> int:
    return -(-size // _BLOCK)


def _sealed(record: bytes) -> bytes:
    return zlib.crc32(record).to_bytes(4, "big") + record


class Entry(NamedTuple):
    """One record in the spool."""

    name: str
    time: float
    kind: str


class Spool:
    """One host's spool. Any number of processes may use it at once."""

    def __init__(self, settings: Settings) -> None:
        self._dir, self._max_bytes = settings.spool_dir, settings.spool_max_bytes
        # This exists only while there is a backlog, which makes asking for one cheap.
        self._records = os.path.join(self._dir, "records")
        self._aside = os.path.join(self._dir, "set-aside")
        self._keep_aside = max(settings.keep_originals, KEEP_ORIGINALS)
        self._used = private.Tally(os.path.join(self._dir, "used"))
        self.gaps = Gaps(settings)

    def has_backlog(self) -> bool:
        """Return whether a drain may find something to do."""
        return os.path.isdir(self._records) or self.gaps.waiting()

    def put(self, kind: str, jid: Any, record: bytes, occurred: float) -> None:
        """Store a record durably. A full spool keeps what it has, and refuses this."""
        content, name = _sealed(record), _new_name(kind, jid, occurred)
        try:
            private.claim_directory(self._dir)
            # A drain may remove the directory while it is still empty.
            for _ in range(10):
                with contextlib.suppress(FileNotFoundError):
                    return self._put(name, content)
            return self._put(name, content)
        except OSError as exc:
            raise SpoolError(f"cannot write to the spool ({exc}): check ledger.spool_dir") from None

    def _put(self, name: str, content: bytes) -> None:
        if private.make_directory(self._records):
            self._used.set(0)
        if (self._used.value() + _blocks(len(content))) * _BLOCK > self._max_bytes:
            raise SpoolError(
                f"the spool {self._dir} is full: bring the ledger back, or raise ledger.spool_max_bytes"
            )
        _write(os.path.join(self._records, name), content)
        with contextlib.suppress(OSError):  # the record is safe, and a drain counts again
            self._used.add(_blocks(len(content)))

    def entries(self, jid: Any = None) -> Iterator[Entry]:
        """Yield the records, or those of one job, oldest first. It holds only their names at once."""
        key = "" if jid is None else private.job_key(jid)
        names = sorted(name for name in self._list(self._records) if key in name)
        return (Entry(m[0], int(m[1]) / 1e9, m[3]) for name in names if (m := _NAME.fullmatch(name)))

    def _list(self, directory: str) -> Iterator[str]:
        try:
            with os.scandir(directory) as files:
                yield from (file.name for file in files)
        except FileNotFoundError:
            return
        except OSError as exc:
            raise SpoolError(f"cannot read the spool ({exc}): run as Salt's user") from None

    def _stats(self, directory: str) -> Iterator[tuple[str, os.stat_result]]:
        for name in self._list(directory):
            with contextlib.suppress(FileNotFoundError):
                yield name, os.stat(os.path.join(directory, name))

    def read(self, entry: Entry) -> bytes | None:
        """Return a record, or None if it has left the spool since it was listed."""
        path = os.path.join(self._records, entry.name)
        try:
            with open(path, "rb") as file:
                checksum, record = file.read(4), file.read()
        except FileNotFoundError:
            return None
        except OSError as exc:
            raise SpoolError(f"cannot read a spooled record ({exc})") from None
        if not record or zlib.crc32(record) != int.from_bytes(checksum, "big"):
            raise SpoolError(f"the spooled record {path} is damaged")
        return record

    def remove(self, entry: Entry) -> None:
        """Forget a record that the ledger has. If a crash brings it back, it counts once."""
        with contextlib.suppress(FileNotFoundError):
            os.unlink(os.path.join(self._records, entry.name))

    def set_aside(self, name: str, loss: str, why: object, jid: Any = None) -> None:
        """Take a record out of the queue, and keep it for an operator if there is room."""
        path = os.path.join(self._records, name)
        occurred = int(match[1]) / 1e9 if (match := _NAME.match(name)) else time.time()
        with contextlib.suppress(FileNotFoundError):
            if self._take_room_aside(os.path.getsize(path)):
                os.rename(path, kept := os.path.join(self._aside, name))
                os.utime(kept)
                self.lose(loss, jid, occurred, f"{why}; {self._kept_as(kept)}")
            else:
                os.unlink(path)
                self.lose(loss, jid, occurred, f"{why}; {self._aside} is full, so it is deleted")

    def refuse(self, kind: str, jid: Any, record: bytes, why: object) -> None:
        """Set aside a record that was never in the queue."""
        kept = os.path.join(self._aside, _new_name(kind, jid, time.time()))
        with contextlib.suppress(OSError, SpoolError):
            if self._take_room_aside(len(record)):
                _write(kept, _sealed(record))
                why = f"{why}; {self._kept_as(kept)}"
        self.lose("refused", jid, time.time(), why)

    def _kept_as(self, path: str) -> str:
        return f"for {self._keep_aside / 60:.0f} minutes it is kept as {path}"

    def forget_old(self) -> None:
        """Delete the records that were set aside long enough. Their results are not masked."""
        private.expire(self._aside, self._keep_aside)

    def _take_room_aside(self, size: int) -> bool:
        """Count a record in, if it fits. The bound is its own, so that it never takes the queue's room."""
        private.claim_directory(self._dir)
        private.make_directory(self._aside)
        path, most = os.path.join(self._dir, "used-aside"), self._max_bytes // 2 // _BLOCK - _blocks(size)
        tally = private.Tally(path)
        used = tally.value()
        # The tally misses what has expired or been moved away, so only a fresh count may refuse.
        if not used or (used > most and os.stat(self._aside).st_mtime_ns >= os.stat(path).st_mtime_ns):
            used = sum(_blocks(stat.st_size) for _, stat in self._stats(self._aside))
            with contextlib.suppress(OSError):
                tally.set(used)
        if used <= most:
            with contextlib.suppress(OSError):  # a record can be moved here on a full disk
                tally.add(_blocks(size))
        return used <= most

    def lose(self, loss: str, jid: Any, occurred: float, why: object) -> None:
        """Log and count a record that will not reach the ledger, and note the gap that it leaves."""
        log.error("A record will not reach the ledger (%s): %s", loss, why)
        self.gaps.add(loss, jid, occurred)
        with contextlib.suppress(OSError):
            private.claim_directory(self._dir)
            private.Tally(os.path.join(self._dir, loss)).add()

    def tidy(self) -> None:
        """After a drain, set aside what a killed writer left, and count what remains."""
        used = 0
        for name, stat in self._stats(self._records):
            if name.endswith(_UNFINISHED) and time.time() - stat.st_mtime > _ABANDONED_AFTER:
                self.set_aside(name, "damaged", "its writer did not finish it")
            else:
                used += _blocks(stat.st_size)
        self._used.set(used)
        with contextlib.suppress(OSError):
            os.rmdir(self._records)

    def status(self) -> dict[str, Any]:
        """Describe the backlog, and count the losses so far."""
        count, blocks, first = 0, 0, ""
        for name, stat in self._stats(self._records):
            if _NAME.fullmatch(name):
                count, blocks, first = count + 1, blocks + _blocks(stat.st_size), min(first or name, name)
        oldest = datetime.fromtimestamp(int(first[:20]) / 1e9, timezone.utc) if first else None
        return {
            "backlog": count,
            "backlog_bytes": blocks * _BLOCK,
            "max_bytes": self._max_bytes,
            "oldest": oldest and oldest.isoformat(),
            **{loss: private.Tally(os.path.join(self._dir, loss)).value() for loss in _LOSSES},
            "spool_dir": self._dir,
        }


def _new_name(kind: str, jid: Any, occurred: float) -> str:
    return f"{int(occurred * 1e9):020d}-{private.job_key(jid)}-{kind}-{secrets.token_hex(6)}.v1"


def _write(path: str, content: bytes) -> None:
    unfinished = path + _UNFINISHED
    try:
        with open(unfinished, "xb", opener=private.opener) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.rename(unfinished, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(unfinished)
        raise
    with contextlib.suppress(FileNotFoundError):  # drained already
        private.sync_directory(os.path.dirname(path))
