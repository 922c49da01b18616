"""What the processes of one host know together: that the ledger does not answer.

Salt's client sends a command again if the master is busy for five seconds, and
the command then runs twice. So once one call has waited in vain, no other does
until a drain or a glance finds the ledger back.
"""

from __future__ import annotations

import contextlib
import os
import time

from saltext.ledger import private
from saltext.ledger.settings import Settings

_GLANCE_EVERY = 1.0

# Breakers whose file this process could not write.
_open_here: set[str] = set()


class Breaker:
    """A file in the spool's directory, which exists while the breaker is open."""

    def __init__(self, settings: Settings) -> None:
        self._path = os.path.join(settings.spool_dir, "down")

    def is_open(self) -> bool:
        """Return whether calls should not wait for the ledger."""
        return self._path in _open_here or os.path.exists(self._path)

    def open(self) -> None:
        """Tell every process not to wait."""
        try:
            private.claim_directory(os.path.dirname(self._path))
            private.touch(self._path)
        except OSError:
            _open_here.add(self._path)

    def close(self) -> None:
        """Let calls through again."""
        _open_here.discard(self._path)
        with contextlib.suppress(OSError):
            os.unlink(self._path)

    def claim_glance(self) -> bool:
        """Return whether the breaker is open, and it is this caller's turn to see if it should be."""
        try:
            if abs(time.time() - os.path.getmtime(self._path)) < _GLANCE_EVERY:
                return False
            os.utime(self._path)
        except OSError:
            return self.is_open()
        return True
