"""The calls of the ledger's HTTP API that Salt needs."""

from __future__ import annotations

import time
import urllib.parse
from datetime import datetime, timezone
from typing import Any, Iterator, Mapping

from saltext.ledger import codec, settings, transport
from saltext.ledger.errors import LedgerError

_MAX_PAGE = 10_000


def timestamp(seconds: float) -> str:
    """Return a Unix time as the API takes it."""
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat()


def segment(name: Any) -> str:
    """Escape an id for a path. Dots too: "." and ".." are ids like any other."""
    raw = name if isinstance(name, bytes) else str(name).encode(errors="surrogateescape")
    return urllib.parse.quote(raw, safe="").replace(".", "%2E")


class Client:
    """A ledger, as Salt's configuration names it. Every failure is a LedgerError."""

    def __init__(self, opts: Mapping[str, Any]) -> None:
        self._settings = settings.read(opts)
        self._origin = f"salt:{opts.get('id', '')}"

    def call(self, method: str, path: str, body: Any = None, wait: float = 0, **query: Any) -> Any:
        """Make one request. Parameters that are None are left out; ``wait`` is its timeout parameter."""
        if wait:
            query["timeout"] = f"{wait:.3f}s"
        if given := {name: value for name, value in query.items() if value is not None}:
            path += "?" + urllib.parse.urlencode(given, doseq=True)
        encoded = None if body is None else codec.encode(body)
        status, answer = transport.exchange(self._settings, method, path, encoded, wait)
        document = codec.decode(answer)
        if status >= 400:
            raise LedgerError(f"ledger: {document['error']['message']}", document["error"]["kind"])
        return document

    def find(self, route: str, jid: Any) -> Any:
        """Return a job's document, or None if the ledger is sure that it has no such job."""
        if jid == "":
            return None
        try:
            return self.call("GET", route.format(jid=segment(jid)))
        except LedgerError as exc:
            if exc.kind == "not_found":
                return None
            raise

    def items(self, path: str, most: int | None = None, **query: Any) -> Iterator[Any]:
        """Yield the items of a list, page after page."""
        cursor = None
        while most is None or most > 0:
            page = self.call("GET", path, limit=min(most or _MAX_PAGE, _MAX_PAGE), cursor=cursor, **query)
            yield from page["items"]
            if most is not None:
                most -= len(page["items"])
            if not (cursor := page.get("next")):
                return

    def new_jid(self) -> str:
        """Allocate a JID."""
        return str(self.call("POST", "/v1/jids")["jids"][0])

    def append(self, kind: str, jid: Any, data: Mapping[str, Any], minion: Any = None) -> None:
        """Store one record. It is on disk when this returns."""
        record = {
            "kind": kind,
            "jid": jid if isinstance(jid, bytes) else str(jid),
            "minion": minion if minion is None or isinstance(minion, bytes) else str(minion),
            "occurred": timestamp(time.time()),
            "origin": self._origin,
            "data": data,
        }
        self.call("POST", "/v1/events", record)
