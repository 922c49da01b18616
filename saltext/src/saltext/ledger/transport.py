"""HTTP connections that are kept alive, and are safe across threads and forks.

They live here and not in the returner, because Salt's loader runs a returner's
module anew many times in one process, while this one is imported once.
"""

from __future__ import annotations

import contextlib
import functools
import http.client
import os
import socket
import ssl
import time
import urllib.parse

from saltext.ledger.errors import LedgerError, RefusedError, SilenceError
from saltext.ledger.settings import Settings

MSGPACK = "application/msgpack"
_MAX_SOCKET_PATH = 103
_CHUNK = 256 << 10
# A ledger that took more than the sockets' buffers hold is alive, and gets time to store it.
_BUFFERED, _SLOWEST_BYTES_A_SECOND = 8 << 20, 4 << 20

# A connection is either here or with the one thread that took it. list.pop and
# list.append are atomic, so there is no lock that a fork could inherit held.
_idle: dict[str, list[http.client.HTTPConnection]] = {}
# For each ledger.url, how often this process has moved on to the next server.
_turns: dict[str, int] = {}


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


@functools.lru_cache(maxsize=None)
def _trusting(ca_file: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file or None)
    except OSError as exc:
        raise LedgerError(f"ledger.ca_file must be a file of certificates in PEM: {exc}", "invalid") from None


def _open(settings: Settings, server: str) -> http.client.HTTPConnection:
    if server.startswith("unix://"):
        return _UnixConnection(server[len("unix://") :], settings.timeout)
    with contextlib.suppress(ValueError, http.client.InvalidURL):
        url = urllib.parse.urlsplit(server)
        if url.netloc and "@" not in url.netloc and url.scheme == "http":
            return http.client.HTTPConnection(url.netloc, timeout=settings.timeout)
        if url.netloc and "@" not in url.netloc and url.scheme == "https":
            context = _trusting(settings.ca_file)
            return http.client.HTTPSConnection(url.netloc, timeout=settings.timeout, context=context)
    raise LedgerError(
        "ledger.url must be unix:///PATH, http://HOST:PORT or https://HOST:PORT, or a list of those",
        "invalid",
    )


def _prefix(server: str) -> str:
    return "" if server.startswith("unix://") else urllib.parse.urlsplit(server).path.rstrip("/")


def _ask(
    connection: http.client.HTTPConnection, method: str, path: str, body: bytes, headers: dict[str, str]
) -> http.client.HTTPResponse:
    # The time-out is for each chunk: a large body may take long, but not stall.
    chunks = [memoryview(body)[at : at + _CHUNK] for at in range(0, len(body), _CHUNK)]
    # A server that refuses a request may hang up before it has read it all.
    with contextlib.suppress(BrokenPipeError, ConnectionResetError):
        connection.request(method, path, chunks, {**headers, "Content-Length": str(len(body))})
    if connection.sock is None:
        raise ConnectionResetError("the connection was closed")
    if len(body) > _BUFFERED:
        connection.sock.settimeout((connection.timeout or 0) + len(body) / _SLOWEST_BYTES_A_SECOND)
    return connection.getresponse()


def exchange(settings: Settings, method: str, path: str, body: bytes, patience: float) -> tuple[int, bytes]:
    """
    Make one request, and return its status and msgpack. It stays with a server until that fails.

    It bears ``patience`` seconds of silence from one server, and half as much from one more:
    Salt is waiting, and sends a command again after five.
    """
    if settings.fault:
        raise LedgerError(settings.fault, "invalid")
    servers = settings.urls()
    turn, deadline = _turns.get(settings.url, 0), time.monotonic() + 1.5 * patience
    for _ in servers:
        failure = None
        try:
            status, answer = _exchange_with(
                settings, servers[turn % len(servers)], method, path, body, patience
            )
            if status not in (http.HTTPStatus.SERVICE_UNAVAILABLE, http.HTTPStatus.TOO_MANY_REQUESTS):
                break
        except LedgerError as exc:
            if exc.kind != "unavailable":
                raise
            failure = exc
        _turns[settings.url] = turn = turn + 1
        patience = min(patience, deadline - time.monotonic())
        if patience <= 0:
            break
    if failure:
        raise failure
    return status, answer


def _exchange_with(
    settings: Settings, server: str, method: str, path: str, body: bytes, patience: float
) -> tuple[int, bytes]:
    headers = {"Accept": MSGPACK, "Content-Type": MSGPACK}
    if settings.token:
        headers["Authorization"] = f"Bearer {settings.token}"

    idle = _idle.setdefault(server, [])
    while True:
        try:
            connection, reused = idle.pop(), True
        except IndexError:
            connection, reused = _open(settings, server), False
        try:
            connection.timeout = patience
            if connection.sock:
                connection.sock.settimeout(patience)
            response = _ask(connection, method, _prefix(server) + path, body, headers)
            answer = response.read()
        except (OSError, ValueError, http.client.HTTPException) as exc:
            connection.close()
            silent = isinstance(exc, socket.timeout)
            if reused and not silent:
                continue  # the server restarted; every request is safe to repeat
            raise (SilenceError if silent else LedgerError)(
                f"cannot reach the ledger at {server} ({exc}): "
                "check that `ledger serve` is running, and ledger.url"
            ) from None
        idle.append(connection)
        if response.getheader("Content-Type") == MSGPACK:
            return response.status, answer
        if response.status == http.HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            raise RefusedError(f"a proxy at {server} takes no {len(body)} bytes: raise its limit", "limit")
        raise LedgerError(f"{server} answered {response.status}, and not as a ledger: check ledger.url")
