"""Reads of one job from the ledger, the spool and the mirrors, which win in that order."""

from __future__ import annotations

import logging
import re
from typing import Any, Iterator, Mapping

import salt.utils.jid

from saltext.ledger import codec, credentials, originals, revisions, settings
from saltext.ledger.client import Client, timestamp
from saltext.ledger.errors import LedgerError
from saltext.ledger.mirrors import ABSENT, FAILED, Mirrors
from saltext.ledger.spool import Entry, Spool

log = logging.getLogger(__name__)


def end_time(stamp: str) -> str:
    """Return a time of the API as Salt writes an end time."""
    return str(salt.utils.jid.jid_to_time(re.sub(r"\D", "", stamp)[:20]))


def _is_return(load: Mapping[str, Any]) -> bool:
    return "return" in load or load.get("cmd") == "_return"


class Reading:
    """
    One read of one job. It raises if it finds nothing and a source could not be asked.

    The spool is read before the ledger. A drain moves records the other way
    round, so none can slip between the two.
    """

    def __init__(self, opts: Mapping[str, Any], mirrors: Mirrors, jid: Any) -> None:
        config = self._settings = settings.read(opts)
        self._client, self._spool, self._mirrors, self._jid = Client(config), Spool(config), mirrors, jid
        self._doubts: list[LedgerError] = []
        self._entries: list[Entry] = []
        try:
            self._entries = [entry for entry in self._spool.entries(jid) if entry.kind != "event"]
        except LedgerError as exc:
            self._doubts.append(exc)

    def _spooled(self, kind: str) -> Iterator[dict[str, Any]]:
        for entry in self._entries:
            try:
                if entry.kind == kind and (record := self._spool.read(entry)) is not None:
                    yield codec.decode(record)
            except LedgerError as exc:
                self._doubts.append(exc)

    def _stored(self, route: str) -> Any:
        try:
            return self._client.find(route, self._jid)
        except LedgerError as exc:
            self._doubts.insert(0, exc)
            return None

    def _mirrored(self, function: str) -> list[Any]:
        answers = {name: self._mirrors.call(name, function, self._jid) for name in self._mirrors.names}
        for name in (name for name, answer in answers.items() if answer is FAILED):
            self._doubts.append(LedgerError(f"the mirror {name} may have the job, and failed: see the log"))
        return [answer for answer in answers.values() if answer and answer not in (FAILED, ABSENT)]

    def _settle(self, found: object) -> None:
        if not found and self._doubts:
            raise self._doubts[0]

    def _spooled_loads(self) -> list[dict[str, Any]]:
        loads = []
        for record in self._spooled("publish"):
            load = credentials.drop_blanks(record["data"])
            loads.append({**load, "Minions": [*load.get("Minions", ()), *load["minions"]]})
            del loads[-1]["minions"]
        if not loads and (record := next(self._spooled("return"), {})):
            load = credentials.drop_blanks(record["data"])
            loads.append({**load, "Minions": [record["minion"]] if "tgt_type" in load else []})
        return loads

    def load(self) -> dict[str, Any]:
        """Return the job's load. A publish from any source beats a return that stands in for one."""
        loads = self._spooled_loads()
        minions = {minion for record in self._spooled("expect") for minion in record["data"]["minions"]}
        if found := self._stored("/v1/loads/{jid}"):
            loads.insert(0, {**found["load"], "Minions": found.get("minions", [])})
        loads += self._mirrored("get_load")
        self._settle(loads)
        if not loads:
            return {}
        minions.update(minion for load in loads for minion in load.get("Minions") or ())
        load = {k: v for k, v in min(loads, key=_is_return).items() if k not in ("Minions", revisions.KEY)}
        if minions:
            load["Minions"] = sorted(minions, key=lambda name: (isinstance(name, bytes), name))
        return load

    def returns(self) -> dict[str, Any]:
        """Return each minion's return. A whole one from any source beats a trimmed copy."""
        spooled: dict[str, Any] = {}
        for record in self._spooled("return"):
            if not (data := record["data"]).get("nocache"):
                kept = {key: data[key] for key in ("return", "retcode", "success", "out") if key in data}
                spooled.setdefault(record["minion"], kept)
        found = self._stored("/v1/jobs/{jid}/returns")
        returns: dict[str, Any] = found["returns"] if found else {}
        if found:
            originals.await_writers(self._settings, self._jid, found.get("just_masked", ()))
            for minion in found.get("masked", ()):
                returns[minion] = originals.restored(self._settings, self._jid, minion, returns[minion])
        for damage in found.get("damage", ()) if found else ():
            log.error("The returns of job %s may be incomplete: %s", self._jid, damage)
        trimmed = set(found.get("trimmed", ())) if found else set()
        for source in [spooled, *self._mirrored("get_jid")]:
            returns.update({m: data for m, data in source.items() if m not in returns or m in trimmed})
            trimmed -= set(source)
        self._settle(found or returns or self._known_elsewhere())
        return returns

    def end_time(self) -> str | bool:
        """Return the time of the job's latest return, or False."""
        stamps = [timestamp(entry.time) for entry in self._entries if entry.kind == "return"]
        if (outline := self._stored("/v1/loads/{jid}/outline")) and "end" in outline:
            stamps.append(outline["end"])
        if stamps:
            return end_time(max(stamps))
        mirrored = next(iter(self._mirrored("get_endtime")), None)
        self._settle(outline or mirrored or self._known_elsewhere())
        return str(mirrored) if mirrored else False

    def _known_elsewhere(self) -> bool:
        """Return whether the spool or a mirror has the job, so that "nothing yet" is an answer."""
        if not self._doubts:
            return False
        known = next(self._spooled("publish"), None) or next(self._spooled("return"), None)
        return bool(known or self._mirrored("get_load"))
