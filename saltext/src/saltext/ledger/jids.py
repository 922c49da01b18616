"""The JIDs that a host makes up while the ledger cannot allocate them.

They have Salt's 20 digits and no suffix, which a minion's queue would cut off.
None is made twice on one host. Two hosts can meet only in the same microsecond,
as with Salt's own JIDs, and the ledger then marks the job as a conflict.
"""

from __future__ import annotations

import contextlib
import os
import sys
from datetime import datetime, timedelta, timezone
from typing import Iterator

from saltext.ledger import private
from saltext.ledger.settings import Settings

if sys.platform != "win32":
    import fcntl

_FORMAT, _DIGITS = "%Y%m%d%H%M%S%f", 20
# A last JID that is further ahead came from a wrong clock, and must not drag the next ones along.
_MAX_AHEAD = timedelta(minutes=1)
_RECENT = timedelta(minutes=5)


def make_up(settings: Settings) -> str:
    """Return the present as a JID, or the one after this host's last if that is no earlier."""
    try:
        private.claim_directory(settings.spool_dir)
        with _locked(os.path.join(settings.spool_dir, "last-jid")) as descriptor:
            jid = _after(os.read(descriptor, _DIGITS))
            os.lseek(descriptor, 0, os.SEEK_SET)
            os.write(descriptor, jid.encode())
            return jid
    except OSError:  # the job's records will report the spool
        return _after(b"")


def is_recent(jid: object) -> bool:
    """Return whether a JID is a time of the last minutes, as that of a job just published is."""
    with contextlib.suppress(ValueError):
        return abs(datetime.now(timezone.utc) - _time_of(str(jid)[:_DIGITS])) < _RECENT
    return False


def _time_of(jid: str) -> datetime:
    return datetime.strptime(jid, _FORMAT).replace(tzinfo=timezone.utc)


def _after(last: bytes) -> str:
    now = datetime.now(timezone.utc)
    with contextlib.suppress(ValueError):
        ahead = _time_of(last.decode()) - now
        if timedelta(0) <= ahead < _MAX_AHEAD:
            now += ahead + timedelta(microseconds=1)
    return now.strftime(_FORMAT)


@contextlib.contextmanager
def _locked(path: str) -> Iterator[int]:
    private.touch(path)
    with contextlib.ExitStack() as stack:
        descriptor = os.open(path, os.O_RDWR)
        stack.callback(os.close, descriptor)
        if sys.platform != "win32":
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a fork would keep it past the close
        yield descriptor
