"""Make a batch one job, with all its targets.

Salt pings a batch's target, and then publishes slices that look like any other job. Only the
command that runs it knows better, and it asks the job cache about the ping and each slice. That is when
this module has it describe the batch in the first slice's options. Salt 3008 gives all slices
one JID. With 3006, each later slice names the first in its metadata, and the master files it there too.
"""

from __future__ import annotations

import contextlib
import glob
import os
import time
import weakref
from typing import Any, Iterable, Mapping

import salt.utils.job

from saltext.ledger import callers, heartbeat
from saltext.ledger.writer import Writer

KEY = "ledger_batch"

_PING, _RUN = {("cli/batch.py", "gather_minions")}, {("cli/batch.py", "run")}
_RUN_ASYNC = {("cli/salt.py", "_run_batch_async")}


class _Progress:
    """What one batch has done so far. It holds no reference to the batch, whose end it outlives."""

    def __init__(
        self, opts: Mapping[str, Any], ping_jid: str, ping: Mapping[str, Any], targets: Iterable[str]
    ) -> None:
        batch = ping["self"]
        self._writer, self._ping_jid, self.options = Writer(dict(opts)), ping_jid, batch.eauth
        self.jid: str | None = None
        self.sent: set[str] = set()
        # Salt fills this set as the ping's answers come.
        self._answered: set[str] = ping["fret"]
        self.description = {
            "tgt": batch.opts["tgt"],
            "tgt_type": batch.opts.get("selected_target_option") or batch.opts.get("tgt_type", "glob"),
            # A master of masters expects its syndics, and does not know their minions.
            "minions": self._answered if opts.get("order_masters") else set(targets),
        }

    def hand_over(self, jid: str) -> None:
        """End the part of a command whose master runs the other slices."""
        if self._answered:
            self._writer.try_to_record("expect", jid, {"minions": [], KEY: self.description})
            self.jid, self.sent = jid, self._answered
            self.end()

    def end(self) -> None:
        """Give up the minions that will not be sent the job any more."""
        unsent = self.description["minions"] - self.sent
        dead = unsent - self._answered
        for jid, minions, reason in (
            (self._ping_jid, dead, "did not answer the batch's ping"),
            (self.jid, dead, "not sent, as it did not answer the batch's ping"),
            (self.jid, unsent & self._answered, "not sent, as the batch ended before its turn"),
        ):
            if minions and jid:
                self._writer.try_to_record("missing", jid, {"minions": sorted(minions), "reason": reason})


_batches: weakref.WeakKeyDictionary[Any, _Progress] = weakref.WeakKeyDictionary()


def note_listener(opts: Mapping[str, Any], jid: str, listener: Mapping[str, Any]) -> bool:
    """Follow the batch, if one is about to listen for a job. Return whether that is a later slice."""
    if ping := callers.variables(_PING):
        batch = ping["self"]
        progress = _Progress(opts, jid, ping, listener["minions"])
        if command := callers.variables(_RUN_ASYNC):
            weakref.finalize(batch, progress.hand_over, command["batch_jid"])
        else:
            _batches[batch] = progress
            batch.eauth = {**progress.options, KEY: progress.description}
            weakref.finalize(batch, progress.end)
        return False
    run = callers.variables(_RUN)
    if not run or run["self"] not in _batches:
        return False
    batch, progress = run["self"], _batches[run["self"]]
    progress.sent.update(listener["minions"])
    if progress.jid:
        return True
    progress.jid = jid
    listener["kwargs"].pop(KEY, None)  # or each probe would carry it too
    batch.eauth = progress.options if "batch_jid" in run else {**progress.options, "metadata": {KEY: jid}}
    heartbeat.start(opts, jid, weakref.ref(batch))
    return False


def _batch_of(load: Mapping[str, Any], metadata: Any) -> str | None:
    jid = metadata.get(KEY) if isinstance(metadata, dict) else None
    return jid if isinstance(jid, str) and load.get("fun") != "saltutil.find_job" else None


def copy_publish(writer: Writer, jid: str, load: Mapping[str, Any], minions: list[str]) -> None:
    """Tell a batch's job whom a later slice is sent to."""
    options = load.get("kwargs")
    if isinstance(options, dict) and (batch := _batch_of(load, options.get("metadata"))):
        writer.record("expect", batch, {"minions": minions, KEY: {"slice": jid}})


def as_batch_return(load: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the copy that a batch's job gets of a later slice's return."""
    if batch := _batch_of(load, load.get("metadata")):
        return {**{key: value for key, value in load.items() if key != "metadata"}, "jid": batch}
    return None


def forget_old(opts: Mapping[str, Any]) -> None:
    """Remove the state of old batches. Salt 3008 keeps it in local_cache's place, with any job cache."""
    keep = salt.utils.job.get_keep_jobs_seconds(opts)
    jobs = glob.escape(os.path.join(opts["cachedir"], "jobs"))
    for path in glob.iglob(os.path.join(jobs, "*", "*", ".batch.p")) if keep else ():
        with contextlib.suppress(OSError):
            if time.time() - os.stat(path).st_mtime > keep:
                os.unlink(path)
                # These fail if anything else is there, such as a job that is yet to be imported.
                os.rmdir(os.path.dirname(path))
                os.rmdir(os.path.dirname(os.path.dirname(path)))
