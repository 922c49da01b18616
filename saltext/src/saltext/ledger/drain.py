"""A drain waits for the ledger to come back, and then empties the spool.

Each process that meets a backlog starts one in a thread, and one at a time has
the turn. A record is removed only after the ledger has it, and a repeat counts once.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import json
import logging
import math
import os
import subprocess
import sys
import threading
import time
from typing import Any, Callable, Iterator

import psutil

from saltext.ledger import codec, private
from saltext.ledger.breaker import Breaker
from saltext.ledger.client import Client
from saltext.ledger.errors import LedgerError, RefusedError, SpoolError
from saltext.ledger.notices import notice
from saltext.ledger.settings import Settings
from saltext.ledger.spool import Entry, Spool

if sys.platform != "win32":
    import fcntl

log = logging.getLogger(__name__)

_PAUSE = 0.5
# A report looks at every record, so a drain works at least _REPORT_SHARE times as long in between.
_REPORT_EVERY, _REPORT_SHARE = 10.0, 20


def report(settings: Settings) -> None:
    """Tell the ledger a master's backlog, for its metrics. A failure costs only this report."""
    if settings.master:
        with contextlib.suppress(LedgerError):
            status = Spool(settings).status()
            Client(settings).report_backlog(status["backlog"], status["backlog_bytes"])


class _Drain:
    def __init__(self, settings: Settings, alive: Callable[[], bool] = lambda: True) -> None:
        self._settings, self._spool, self._breaker = settings, Spool(settings), Breaker(settings)
        self._alive, self._next_report = alive, -math.inf
        self.tried = threading.Event()

    def wanted(self) -> bool:
        return _needed(self._settings) and self._alive()

    def take_turn(self) -> bool:
        """Work until there is nothing left. Return False at once if another has the turn."""
        with self.turn() as mine:
            while mine and self.wanted():
                self._attempt()
                self.pause()
        return mine

    def pause(self) -> None:
        self.tried.set()
        if self.wanted():
            time.sleep(_PAUSE)

    @contextlib.contextmanager
    def turn(self) -> Iterator[bool]:
        """Take a lock that forks do not inherit. It only saves work, so having none is no fault."""
        with contextlib.ExitStack() as stack:
            mine = True
            with contextlib.suppress(OSError):
                path = os.path.join(self._settings.spool_dir, "drain.lock")
                file = stack.enter_context(open(path, "ab", opener=private.opener))
                try:
                    if sys.platform != "win32":
                        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except (BlockingIOError, PermissionError):
                    mine = False
            yield mine

    def _attempt(self) -> None:
        client = Client(self._settings)
        try:
            client.append_nothing()
            if not self._spool.has_backlog():
                self._breaker.close()
                return
            try:
                if drained := self._deliver_all(client):
                    log.info("Drained %d spooled records into the ledger", drained)
                    report(self._settings)
                else:
                    self._breaker.close()
            finally:
                # Whatever became of the records: a spool that cannot be used has gaps too.
                self._spool.gaps.deliver(functools.partial(_record_gap, client))
        except (LedgerError, OSError) as exc:
            notice("outage", "Records wait in the spool %s: %s", self._settings.spool_dir, exc)

    def _deliver_all(self, client: Client) -> int:
        count = 0
        try:
            for entry in self._spool.entries():
                if (began := time.monotonic()) > self._next_report:
                    report(self._settings)
                    ended = time.monotonic()
                    self._next_report = ended + max(_REPORT_EVERY, _REPORT_SHARE * (ended - began))
                self._deliver(client, entry)
                count += 1
        finally:
            self._spool.tidy()
        return count

    def _deliver(self, client: Client, entry: Entry) -> None:
        record = None
        try:
            if (record := self._spool.read(entry)) is None:
                return
            began = time.monotonic()
            client.append_patiently(record)
        except RefusedError as exc:
            self._spool.set_aside(entry.name, "refused", exc, _jid_of(record))
        except SpoolError as exc:
            self._spool.set_aside(entry.name, "damaged", exc)
        else:
            self._spool.remove(entry)
            # A ledger that is alive but slow would still hold up Salt.
            if time.monotonic() - began < self._settings.timeout:
                self._breaker.close()


def _record_gap(client: Client, gap: dict[str, Any]) -> None:
    try:
        client.record_gap(gap)
    except RefusedError as exc:  # it never will, and must not hold up the other gaps
        log.error("The ledger refuses the note of %d lost records: %s", gap["count"], exc)


def _jid_of(record: bytes | None) -> Any:
    """Return None for an event of the bus, whose JID is in its tag, and for what cannot be decoded."""
    with contextlib.suppress(Exception):
        return codec.decode(record or b"").get("jid")


class _State:
    def __init__(self) -> None:
        self.mutex = threading.Lock()
        self.drains: dict[Settings, tuple[_Drain, threading.Thread]] = {}


_state = _State()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _State.__init__(_state))


def _needed(settings: Settings) -> bool:
    return Spool(settings).has_backlog() or Breaker(settings).is_open()


def ensure(settings: Settings) -> None:
    """Start this process's drain, if there is work for one."""
    if not _needed(settings):
        return
    # Python starts no thread while it shuts down, or when the system has none left.
    with _state.mutex, contextlib.suppress(RuntimeError):
        if settings not in _state.drains or not _state.drains[settings][1].is_alive():
            drain = _Drain(settings)
            thread = threading.Thread(target=_work, args=(settings, drain), name="ledger-drain", daemon=True)
            thread.start()
            _state.drains[settings] = drain, thread


def _work(settings: Settings, drain: _Drain) -> None:
    while True:
        drain.take_turn()
        drain.pause()
        # Under the mutex, so that a writer either is seen here or finds no thread.
        with _state.mutex:
            if not drain.wanted():
                del _state.drains[settings]
                return


@atexit.register
def _finish_first_attempt() -> None:
    """Let a short command do its share: it may be all that ever runs on its host."""
    for drain, _ in list(_state.drains.values()):
        drain.tried.wait(_PAUSE)


def ensure_beside(settings: Settings, daemon: int) -> None:
    """
    Start a drain in a process of its own, which ends with the backlog or with a daemon.

    It is for a minion's job: that process is about to end, and would hold a job's slot if it stayed.
    """
    if not _needed(settings):
        return
    with _Drain(settings).turn() as free:
        if not free:
            return
    try:
        command = [sys.executable, "-m", __name__]
        null = subprocess.DEVNULL
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=null, stderr=null, cwd=os.sep)
        assert process.stdin
        with process.stdin as pipe:
            pipe.write(json.dumps([daemon, settings]).encode())  # the token stays off the command line
    except OSError as exc:
        notice("drain", "Cannot start a drain (%s), so the spool waits for the next return", exc)


def _main() -> None:
    daemon, fields = json.load(sys.stdin)
    drain = _Drain(Settings(*fields), lambda: bool(psutil.pid_exists(daemon)))
    # It looks again after its turn, for a writer who saw that taken.
    while drain.wanted() and drain.take_turn():
        pass


if __name__ == "__main__":
    _main()
