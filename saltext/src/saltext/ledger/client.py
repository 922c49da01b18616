"""The calls of the ledger's HTTP API that Salt needs."""

from __future__ import annotations

import contextlib
import time
import urllib.parse
from datetime import datetime, timezone
from typing import Any, Iterator

from saltext.ledger import codec, originals, transport
from saltext.ledger.breaker import Breaker
from saltext.ledger.errors import LedgerError, RefusedError, RemovedError, SilenceError
from saltext.ledger.settings import Settings

_MAX_PAGE = 10_000
# Waits, in seconds.
_GLANCE, _CHEAP, _LONG = 0.1, 0.3, 60.0


def timestamp(seconds: float) -> str:
    """Return a Unix time as the API takes it."""
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="microseconds")


def segment(name: Any) -> str:
    """Escape an id for a path. Dots too: "." and ".." are ids like any other."""
    raw = name if isinstance(name, bytes) else str(name).encode(errors="surrogateescape")
    return urllib.parse.quote(raw, safe="").replace(".", "%2E")


class Client:
    """A ledger. Every failure is a LedgerError, and one that took time opens the breaker."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._breaker = Breaker(settings)

    def _exchange(self, method: str, path: str, patience: float, body: bytes = b"") -> Any:
        status, answer = transport.exchange(self._settings, method, path, body, patience)
        document = codec.decode(answer) if isinstance(answer, bytes) else answer
        if status >= 400:
            kind, message = document["error"]["kind"], f"ledger: {document['error']['message']}"
            if document["error"].get("removed"):
                raise RemovedError(message, kind)
            raise (RefusedError if kind in ("invalid", "limit") else LedgerError)(message, kind)
        return document

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        if self._breaker.is_open():
            raise LedgerError(
                f"the ledger at {self._settings.url} has stopped answering: `ledger status` says why"
            )
        began = time.monotonic()
        try:
            yield
        except LedgerError as exc:
            # A refused connection costs nothing, so the next call may as well try.
            slow = exc.kind == "unavailable" and time.monotonic() - began > _CHEAP
            if slow or isinstance(exc, SilenceError):
                self._breaker.open()
            raise

    def _ping(self, patience: float) -> None:
        # The least read that needs the log, and no view but the one that answers during an upgrade.
        self._exchange("GET", "/v1/loads?limit=1", patience)

    def get(self, path: str, wait: float = 0, **query: Any) -> Any:
        """Read a document. Parameters that are None are left out; ``wait`` is its timeout parameter."""
        if wait:
            query["timeout"] = f"{wait:.3f}s"
        if given := {name: value for name, value in query.items() if value is not None}:
            path += "?" + urllib.parse.urlencode(given, doseq=True)
        # A command may be alone on its host, with nobody else to close the breaker.
        if self._breaker.claim_glance():
            with contextlib.suppress(LedgerError):
                self._ping(_GLANCE)
                self._breaker.close()
        with self._guard():
            try:
                return self._exchange("GET", path, self._settings.timeout + wait)
            except SilenceError:
                self._ping(_CHEAP)  # a ledger that answers this is only busy with a large read
                return self._exchange("GET", path, _LONG + wait)

    def find(self, route: str, jid: Any) -> Any:
        """Return a job's document, or None if the ledger is sure that it has no such job."""
        if jid == "":
            return None
        try:
            return self.get(route.format(jid=segment(jid)))
        except LedgerError as exc:
            if exc.kind == "not_found":
                return None
            raise

    def items(self, path: str, most: int | None = None, **query: Any) -> Iterator[Any]:
        """Yield the items of a list, page after page."""
        cursor = None
        while most is None or most > 0:
            page = self.get(path, limit=min(most or _MAX_PAGE, _MAX_PAGE), cursor=cursor, **query)
            yield from page["items"]
            if most is not None:
                most -= len(page["items"])
            if not (cursor := page.get("next")):
                return

    def new_jid(self) -> str:
        """Allocate a JID."""
        with self._guard():
            return str(self._exchange("POST", "/v1/jids", self._settings.timeout)["jids"][0])

    def append(self, record: bytes) -> None:
        """Store one encoded record while Salt waits. It is on disk when this returns."""
        with self._guard():
            self._append(record, self._settings.timeout)

    def _append(self, record: bytes, patience: float) -> None:
        originals.keep(self._settings, self._exchange("POST", "/v1/events", patience, record))

    def append_nothing(self) -> None:
        """See whether the ledger answers and takes the token, whatever the breaker says."""
        self._exchange("POST", "/v1/events/batch", self._settings.timeout, codec.encode({"records": []}))

    def record_gap(self, gap: dict[str, Any]) -> None:
        """Tell of records that are lost, while nobody waits. A repeat counts once."""
        self._exchange("POST", "/v1/gaps", max(_LONG, self._settings.timeout), codec.encode(gap))

    def report_backlog(self, records: int, size: int) -> None:
        """Tell how much waits in this master's spool, whatever the breaker says."""
        report = {"master": self._settings.master, "records": records, "bytes": size}
        report["max_bytes"] = self._settings.spool_max_bytes
        self._exchange("POST", "/v1/backlogs", self._settings.timeout, codec.encode(report))

    def get_patiently(self, path: str, **query: Any) -> Any:
        """Read a document while nobody waits. It neither asks the breaker nor opens it."""
        path += "?" + urllib.parse.urlencode(query) if query else ""
        return self._exchange("GET", path, max(_LONG, self._settings.timeout))

    def append_patiently(self, record: bytes) -> None:
        """Store one encoded record while nobody waits, whatever the breaker says."""
        self._append(record, max(_LONG, self._settings.timeout))
