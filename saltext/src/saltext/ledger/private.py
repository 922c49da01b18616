"""Files that only Salt's user can read, and that all of its processes can write.

Root runs Salt's commands beside a master that is not root. What it creates here
goes to the owner of the directory above, or the master could not drain it.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from typing import Any

_FLAGS = os.O_WRONLY | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)


def job_key(jid: Any) -> str:
    """Return what stands for a JID in a file's name."""
    raw = jid if isinstance(jid, bytes) else str(jid).encode(errors="backslashreplace")
    return hashlib.sha256(raw).hexdigest()[:32]


def _hand_over(entry: str | int, parent: str) -> None:
    if hasattr(os, "geteuid") and os.geteuid() == 0 and (owner := os.stat(parent)).st_uid != 0:
        os.chown(entry, owner.st_uid, owner.st_gid)


def make_directory(path: str) -> bool:
    """Create a directory durably, with its parents, and return whether it is new."""
    if os.path.isdir(path):
        return False
    parent = os.path.dirname(os.path.abspath(path))
    make_directory(parent)
    try:
        os.mkdir(path, 0o700)
    except FileExistsError:
        return False
    with contextlib.suppress(FileNotFoundError):  # a drain removes empty directories
        _hand_over(path, parent)
    sync_directory(parent)
    return True


def claim_directory(path: str) -> None:
    """Create a directory, or close an empty one to others. One in use keeps its operator's mode."""
    if not make_directory(path) and os.stat(path).st_mode & 0o077 and not os.listdir(path):
        with contextlib.suppress(PermissionError):  # what goes into it is private anyway
            os.chmod(path, 0o700)


def sync_directory(path: str) -> None:
    """Make a directory's entries survive a power failure, where the system can."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def opener(path: str, flags: int) -> int:
    """Open a private file for writing, as the ``opener`` of ``open``."""
    descriptor = os.open(path, flags | _FLAGS, 0o600)
    try:
        _hand_over(descriptor, os.path.dirname(path))
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def touch(path: str) -> None:
    """Create an empty file, unless it exists."""
    os.close(opener(path, 0))


def expire(directory: str, seconds: float) -> None:
    """Delete the files of a directory that were last written so long ago."""
    with contextlib.suppress(OSError), os.scandir(directory) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):  # another process may be quicker
                if time.time() - entry.stat().st_mtime >= seconds:
                    os.unlink(entry.path)


class Tally:
    """A count that is the length of a file. Appends are atomic, so no process waits for another."""

    def __init__(self, path: str) -> None:
        self._path = path

    def value(self) -> int:
        """Return the count."""
        try:
            return os.path.getsize(self._path)
        except FileNotFoundError:
            return 0

    def add(self, amount: int = 1) -> None:
        """Raise the count."""
        with open(self._path, "ab", buffering=0, opener=opener) as file:
            file.write(bytes(amount))

    def set(self, value: int) -> None:
        """Replace the count."""
        with open(self._path, "ab", opener=opener) as file:
            file.truncate(value)
