"""HTTP connections that are kept alive, and are safe across threads and forks.

They live here and not in the returner, because Salt's loader runs a returner's
module anew many times in one process, while this one is imported once.
"""

from __future__ import annotations

import http.client
import os
import socket
import time
from typing import Any

from saltext.ledger.connection import Connection
from saltext.ledger.errors import LedgerError, RefusedError, SilenceError
from saltext.ledger.settings import Settings

_TRY_ANOTHER = (http.HTTPStatus.SERVICE_UNAVAILABLE, http.HTTPStatus.TOO_MANY_REQUESTS)

# A connection is either here or with the one thread that took it. list.pop and
# list.append are atomic, so there is no lock that a fork could inherit held.
_idle: dict[str, list[Connection]] = {}
# For each ledger.url, how often this process has moved on to the next server.
_turns: dict[str, int] = {}


def _forget_parents_connections() -> None:
    for connections in _idle.values():
        while connections:
            connections.pop().close()  # the parent's copy stays open


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_connections)


def exchange(
    settings: Settings, method: str, path: str, body: bytes, patience: float
) -> tuple[int, bytes | dict[str, Any]]:
    """
    Make one request, and return its status and body. It stays with a server until that fails.

    It bears ``patience`` seconds of silence from one server, and half as much from one more:
    Salt is waiting, and sends a command again after five.
    """
    if settings.fault:
        raise LedgerError(settings.fault, "invalid")
    servers = settings.urls()
    turn, deadline = _turns.get(settings.url, 0), time.monotonic() + 1.5 * patience
    answer = None
    for _ in servers:
        failure = None
        try:
            answer = _exchange_with(settings, servers[turn % len(servers)], method, path, body, patience)
            if answer[0] not in _TRY_ANOTHER:
                break
        except LedgerError as exc:
            if exc.kind != "unavailable":
                raise
            failure = exc
        _turns[settings.url] = turn = turn + 1
        patience = min(patience, deadline - time.monotonic())
        if patience <= 0:
            break
    # A server that says why it cannot serve tells more than one that refuses the connection.
    if answer and not isinstance(failure, SilenceError):
        return answer
    assert failure
    raise failure


def _exchange_with(
    settings: Settings, server: str, method: str, path: str, body: bytes, patience: float
) -> tuple[int, bytes | dict[str, Any]]:
    idle = _idle.setdefault(server, [])
    while True:
        try:
            connection, reused = idle.pop(), True
        except IndexError:
            connection, reused = None, False
        try:
            connection = connection or Connection(settings, server, patience)
            status, answer = connection.ask(method, path, settings.token, body, patience)
        except (OSError, ValueError, http.client.HTTPException) as exc:
            if connection:
                connection.close()
            silent = isinstance(exc, socket.timeout)
            if reused and not silent:
                continue  # the server restarted; every request is safe to repeat
            raise (SilenceError if silent else LedgerError)(
                f"cannot reach the ledger at {server} ({exc}): "
                "check that `ledger serve` is running, and ledger.url"
            ) from None
        if connection.reusable:
            idle.append(connection)
        else:
            connection.close()
        if answer is not None:
            return status, answer
        if status == http.HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            raise RefusedError(f"a proxy at {server} takes no {len(body)} bytes: raise its limit", "limit")
        raise LedgerError(f"{server} answered {status}, and not as a ledger: check ledger.url")
