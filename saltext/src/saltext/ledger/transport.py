"""HTTP connections that are kept alive, and are safe across threads and forks.

They live here and not in the returner, because Salt's loader runs a returner's
module anew many times in one process, while this one is imported once.
"""

from __future__ import annotations

import contextlib
import http.client
import math
import os
import socket
import time
import urllib.parse

from saltext.ledger.errors import LedgerError
from saltext.ledger.settings import Settings

MSGPACK = "application/msgpack"
_MAX_SOCKET_PATH = 103

# A connection is either here or with the one thread that took it. list.pop and
# list.append are atomic, so there is no lock that a fork could inherit held.
_idle: dict[Settings, list[http.client.HTTPConnection]] = {}


# Salt's client sends a command again if the master is busy for five seconds, and
# the command then runs twice. So after one time-out, calls wait only briefly.
_HASTE, _HASTE_LASTS = 0.2, 10.0
_timed_out: dict[Settings, float] = {}
_SLOWEST_BYTES_A_SECOND = 4 << 20


def _forget_parents_connections() -> None:
    for connections in _idle.values():
        while connections:
            connections.pop().close()  # the parent's copy stays open


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_connections)


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str, timeout: float) -> None:
        super().__init__("ledger", timeout=timeout)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        if len(os.fsencode(self._path)) <= _MAX_SOCKET_PATH:
            self.sock.connect(self._path)
            return
        directory = os.open(os.path.dirname(self._path), os.O_RDONLY)
        try:
            self.sock.connect(f"/proc/self/fd/{directory}/{os.path.basename(self._path)}")
        finally:
            os.close(directory)


def _open(settings: Settings) -> http.client.HTTPConnection:
    if settings.url.startswith("unix://"):
        return _UnixConnection(settings.url[len("unix://") :], settings.timeout)
    url = urllib.parse.urlsplit(settings.url)
    if url.scheme not in ("http", "https") or not url.netloc or "@" in url.netloc:
        raise LedgerError("ledger.url must be unix:///PATH, http://HOST:PORT or https://HOST:PORT", "invalid")
    if url.scheme == "https":
        return http.client.HTTPSConnection(url.netloc, timeout=settings.timeout)
    return http.client.HTTPConnection(url.netloc, timeout=settings.timeout)


def _patience(settings: Settings, method: str, body: bytes | None) -> float:
    hasty = time.monotonic() - _timed_out.get(settings, -math.inf) < _HASTE_LASTS
    # Reads can be large, and do not hold up a master's worker.
    usual = settings.timeout * (5 if method == "GET" else 1)
    return (min(_HASTE, usual) if hasty else usual) + len(body or b"") / _SLOWEST_BYTES_A_SECOND


def exchange(
    settings: Settings, method: str, path: str, body: bytes | None, wait: float = 0
) -> tuple[int, bytes]:
    """Make one request, which may be meant to wait, and return its status and msgpack."""
    headers = {"Accept": MSGPACK, "Content-Type": MSGPACK}
    if settings.token:
        headers["Authorization"] = f"Bearer {settings.token}"
    if not settings.url.startswith("unix://"):
        path = urllib.parse.urlsplit(settings.url).path.rstrip("/") + path

    idle = _idle.setdefault(settings, [])
    while True:
        try:
            connection, reused = idle.pop(), True
        except IndexError:
            connection, reused = _open(settings), False
        try:
            connection.timeout = _patience(settings, method, body) + wait
            if connection.sock:
                connection.sock.settimeout(connection.timeout)
            # A server that refuses a request may hang up before it has read it all.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, path, body, headers)
            response = connection.getresponse()
            answer = response.read()
        except (OSError, http.client.HTTPException) as exc:
            connection.close()
            if isinstance(exc, socket.timeout):
                _timed_out[settings] = time.monotonic()
            elif reused:
                continue  # the server restarted; every request is safe to repeat
            raise LedgerError(
                f"cannot reach the ledger at {settings.url} ({exc}): "
                "check that `ledger serve` is running, and ledger.url"
            ) from None
        idle.append(connection)
        _timed_out.pop(settings, None)
        if response.getheader("Content-Type") != MSGPACK:
            raise LedgerError(
                f"{settings.url} answered {response.status}, and not as a ledger: check ledger.url"
            )
        return response.status, answer
