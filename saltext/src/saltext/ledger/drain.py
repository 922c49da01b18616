"""A thread that waits for the ledger to come back, and then empties the spool.

Each process that meets a backlog starts one, and one at a time has the turn. A
record is removed only after the ledger has it, and a repeat counts once.
"""

from __future__ import annotations

import atexit
import contextlib
import logging
import multiprocessing
import os
import sys
import threading
import time
from typing import Iterator

from saltext.ledger import private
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


class _Drain(threading.Thread):
    def __init__(self, settings: Settings, linger: bool) -> None:
        super().__init__(name="ledger-drain", daemon=not linger)
        self._settings, self._spool, self._breaker = settings, Spool(settings), Breaker(settings)
        self.tried = threading.Event()

    def run(self) -> None:
        while not self._retire():
            with self._turn() as mine:
                while mine and self._wanted():
                    self._attempt()
                    self._pause()
            if not mine and not self.daemon:
                return  # one lingering process is enough
            self._pause()

    def _wanted(self) -> bool:
        parent = multiprocessing.parent_process()
        orphan = not self.daemon and parent is not None and not parent.is_alive()
        return _needed(self._settings) and not orphan

    def _pause(self) -> None:
        self.tried.set()
        if self._wanted():
            time.sleep(_PAUSE)

    def _retire(self) -> bool:
        # Under the mutex, so that a writer either is seen here or finds no thread.
        with _state.mutex:
            if self._wanted():
                return False
            del _state.drains[self._settings]
        self.tried.set()
        return True

    @contextlib.contextmanager
    def _turn(self) -> Iterator[bool]:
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
                entries = self._spool.entries()
                for entry in entries:
                    self._deliver(client, entry)
            finally:
                self._spool.tidy()
            if entries:
                log.info("Drained %d spooled records into the ledger", len(entries))
            else:
                self._breaker.close()
        except (LedgerError, OSError) as exc:
            notice("outage", "Records wait in the spool %s: %s", self._settings.spool_dir, exc)

    def _deliver(self, client: Client, entry: Entry) -> None:
        try:
            if (record := self._spool.read(entry)) is None:
                return
            began = time.monotonic()
            client.append_patiently(record)
        except RefusedError as exc:
            self._spool.set_aside(entry.name, "refused", exc)
        except SpoolError as exc:
            self._spool.set_aside(entry.name, "damaged", exc)
        else:
            self._spool.remove(entry)
            # A ledger that is alive but slow would still hold up Salt.
            if time.monotonic() - began < self._settings.timeout:
                self._breaker.close()


class _State:
    def __init__(self) -> None:
        self.mutex = threading.Lock()
        self.drains: dict[Settings, _Drain] = {}


_state = _State()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _State.__init__(_state))


def _needed(settings: Settings) -> bool:
    return Spool(settings).has_backlog() or Breaker(settings).is_open()


def ensure(settings: Settings, linger: bool = False) -> None:
    """
    Start this process's drain, if there is work for one. With ``linger``, the
    process does not end before that is done, unless its parent has.
    """
    if not _needed(settings):
        return
    # Python starts no thread while it shuts down, or when the system has none left.
    with _state.mutex, contextlib.suppress(RuntimeError):
        if (running := _state.drains.get(settings)) is None or not running.is_alive():
            _state.drains[settings] = _Drain(settings, linger)
            _state.drains[settings].start()


@atexit.register
def _finish_first_attempt() -> None:
    """Let a short command do its share: it may be all that ever runs on its host."""
    for drain in list(_state.drains.values()):
        drain.tried.wait(_PAUSE)
