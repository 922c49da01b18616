"""One connection to a server.

http.client takes longer to write a request and parse its answer than the ledger takes to
store it. So it only connects, and reads those answers that are not as plain as the ledger's.
"""

from __future__ import annotations

import contextlib
import functools
import http.client
import io
import os
import re
import socket
import ssl
import urllib.parse
from typing import Any, NamedTuple

from saltext.ledger import codec
from saltext.ledger.errors import LedgerError
from saltext.ledger.settings import Settings

MSGPACK = "application/msgpack"
PARTS = "application/vnd.ledger.parts+msgpack"
_MAX_SOCKET_PATH = 103
_CHUNK = 256 << 10
# A ledger that took more than the sockets' buffers hold is alive, and gets time to store it.
_BUFFERED, _SLOWEST_BYTES_A_SECOND = 8 << 20, 4 << 20
_PLAIN = re.compile(
    rb"HTTP/1\.1 ([2-5]\d\d) .*\r\nContent-Length: (\d+)\r\nContent-Type: application/msgpack\r\n"
    rb"(?:(?:Date|X-Content-Type-Options): .*\r\n)*\r\n"
)


class Answer(NamedTuple):
    """A server's answer. Its body is None unless that is msgpack, and decoded if it came in parts."""

    status: int
    body: bytes | dict[str, Any] | None


def _read_exactly(response: http.client.HTTPResponse, size: int) -> bytes:
    if len(data := response.read(size)) < size:
        raise http.client.IncompleteRead(data)
    return data


def _join_parts(response: http.client.HTTPResponse) -> dict[str, Any]:
    """Decode each part while the server reads the next. Without its end mark, the answer has failed."""
    whole: dict[str, Any] = {}
    with codec.uncollected():
        while size := int.from_bytes(_read_exactly(response, 8), "big"):
            for field, value in codec.decode(_read_exactly(response, size)).items():
                if isinstance(value, dict):
                    whole.setdefault(field, {}).update(value)
                else:
                    whole[field] = value
    return whole


def _connect_unix(sock: socket.socket, path: str) -> None:
    if len(os.fsencode(path)) <= _MAX_SOCKET_PATH:
        sock.connect(path)
        return
    directory = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        sock.connect(f"/proc/self/fd/{directory}/{os.path.basename(path)}")
    finally:
        os.close(directory)


@functools.lru_cache(maxsize=None)
def _trusting(ca_file: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file or None)
    except OSError as exc:
        raise LedgerError(f"ledger.ca_file must be a file of certificates in PEM: {exc}", "invalid") from None


def _dialer(settings: Settings, server: str) -> tuple[http.client.HTTPConnection, str, str]:
    """Return what connects to a server over TCP, its Host header, and the prefix of its paths."""
    with contextlib.suppress(ValueError, http.client.InvalidURL):
        url = urllib.parse.urlsplit(server)
        host = url.netloc if url.netloc.isascii() else url.netloc.encode("idna").decode()
        prefix = urllib.parse.quote(url.path.rstrip("/"), safe="/%,:@")
        if host and "@" not in host and url.scheme == "http":
            return http.client.HTTPConnection(host), host, prefix
        if host and "@" not in host and url.scheme == "https":
            return http.client.HTTPSConnection(host, context=_trusting(settings.ca_file)), host, prefix
    raise LedgerError(
        "ledger.url must be unix:///PATH, http://HOST:PORT or https://HOST:PORT, or a list of those",
        "invalid",
    )


class _Borrowed:
    """A reader as http.client wants it, which it cannot close."""

    def __init__(self, reader: io.BufferedReader) -> None:
        self._reader = reader

    def makefile(self, _mode: str) -> _Borrowed:
        return self

    def close(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reader, name)


class Connection:
    """It raises OSError, ValueError or HTTPException, and is then of no more use."""

    def __init__(self, settings: Settings, server: str, patience: float) -> None:
        if server.startswith("unix://"):
            self._host, self._prefix = "ledger", ""
            with socket.socket(socket.AF_UNIX) as sock:
                sock.settimeout(patience)
                _connect_unix(sock, server[len("unix://") :])
                self.sock = sock.dup()
        else:
            dialer, self._host, self._prefix = _dialer(settings, server)
            with contextlib.closing(dialer):
                dialer.timeout = patience
                dialer.connect()
                self.sock, dialer.sock = dialer.sock, None
        self._reader = self.sock.makefile("rb")
        self.reusable = True

    def close(self) -> None:
        """Close this process's copy."""
        self._reader.close()
        self.sock.close()

    def ask(self, method: str, path: str, token: str, body: bytes, patience: float) -> Answer:
        """Make a request. The path must be escaped, and the token printable."""
        if self.sock.gettimeout() != patience:
            self.sock.settimeout(patience)
        authorization = f"Authorization: Bearer {token}\r\n" if token else ""
        head = (
            f"{method} {self._prefix}{path} HTTP/1.1\r\nHost: {self._host}\r\n{authorization}"
            f"Accept: {MSGPACK}, {PARTS}\r\nContent-Type: {MSGPACK}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        try:
            # The time-out is for each chunk: a large body may take long, but not stall.
            self.sock.sendall(head.encode() + body[:_CHUNK])
            for at in range(_CHUNK, len(body), _CHUNK):
                self.sock.sendall(memoryview(body)[at : at + _CHUNK])
        except (BrokenPipeError, ConnectionResetError):
            self.reusable = False  # a server that refuses a request may hang up before it has read it all
        if len(body) > _BUFFERED:
            self.sock.settimeout(patience + len(body) / _SLOWEST_BYTES_A_SECOND)
        return self._answer(method)

    def _answer(self, method: str) -> Answer:
        if plain := _PLAIN.match(self._reader.peek()):
            self._reader.read(plain.end())
            if len(body := self._reader.read(int(plain[2]))) < int(plain[2]):
                raise http.client.IncompleteRead(body)
            return Answer(int(plain[1]), body)
        response = http.client.HTTPResponse(_Borrowed(self._reader), method=method)  # type: ignore[arg-type]
        with response:
            response.begin()
            media_type = response.getheader("Content-Type")
            joined = _join_parts(response) if media_type == PARTS else None
            body = response.read()
        self.reusable = self.reusable and not response.will_close
        return Answer(response.status, body if media_type == MSGPACK else joined)
