"""Add to the return of a state run the revision of the states and the pillar that it was made from.

A publish does no part of this. The master keeps a short timeline of its trees' revisions, and a
return looks up the one at which its run began. So scheduled runs and salt-call are covered too.
"""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import re
import time
from datetime import datetime, timezone
from typing import Any, Mapping

import salt.utils.files

from saltext.ledger import callers, codec, private, settings, trees
from saltext.ledger.notices import notice
from saltext.ledger.settings import Settings

KEY = "ledger_revision"

_RUNS_STATES = re.compile(r"state\.(apply|highstate|sls|sls_id|top|single|high|template|template_str|test)")
_KEPT, _LONGEST_RUN = 20, 6 * 3600
_ALL = ""  # stands for a run that names no environment


def stamped(
    opts: Mapping[str, Any], config: Settings, load: Mapping[str, Any], ended: float | None = None
) -> Mapping[str, Any]:
    """Return a minion's return with its revision, if it ran states from this host's trees."""
    funs = load.get("fun") if isinstance(load.get("fun"), list) else [load.get("fun")]
    if (
        "return" not in load
        or not any(_RUNS_STATES.fullmatch(str(fun)) for fun in funs or ())
        or not _serves(opts, config)
    ):
        return load
    try:
        ended = ended or time.time()
        if not callers.among(callers.FROM_SYNDIC) and (found := _during(opts, config, load, ended)):
            return {**load, KEY: found}
    except Exception as exc:  # no return is worth losing for it
        notice("revisions", "Returns are stored without their revisions: %r", exc)
    return load


def stamped_event(opts: Mapping[str, Any], config: Settings, data: Mapping[str, Any]) -> Mapping[str, Any]:
    """Do the same for an event of the bus, which may have waited in a queue."""
    ended = None
    with contextlib.suppress(KeyError, TypeError, ValueError):
        ended = datetime.fromisoformat(data["_stamp"]).replace(tzinfo=timezone.utc).timestamp()
    return stamped(opts, config, data, ended)


def observe(opts: Mapping[str, Any]) -> None:
    """Bring the timeline up to date, so that it has the revisions that pass before a run returns."""
    config = settings.read(opts)
    if _serves(opts, config):
        with contextlib.suppress(Exception):  # the next return reports it
            _timeline(opts, config.spool_dir, time.time())


def _serves(opts: Mapping[str, Any], config: Settings) -> bool:
    return config.revisions and (opts.get("__role") != "minion" or opts.get("file_client") == "local")


def _during(
    opts: Mapping[str, Any], config: Settings, load: Mapping[str, Any], ended: float
) -> dict[str, Any] | None:
    began = min(ended - _seconds(load["return"]), _published(load.get("jid"), ended))
    timeline = _timeline(opts, config.spool_dir, began)
    earlier = [entry for entry in timeline if entry["since"] <= began]
    if not earlier or not earlier[-1]["states"]:
        return None
    meanwhile = [entry for entry in timeline if began < entry["since"] <= ended]
    revision = {}
    for part, argument in (("states", "saltenv"), ("pillar", "pillarenv")):
        env = _argument(load.get("fun_args"), argument)
        first, *later = (
            entry[part].get(env) or entry[part].get(_ALL, {}) for entry in (earlier[-1], *meanwhile)
        )
        revision[part] = _mixed([first, *later]) if any(tree != first for tree in later) else first
    return revision


def _mixed(held: list[dict[str, Any]]) -> dict[str, Any]:
    """Describe a tree that moved during a run. The run may have used some of each, and is like no other."""
    first, last = held[0].get("commit"), held[-1].get("commit")
    moved = {"commit": f"{first[:12]}..{last[:12]}"} if first and last and first != last else {}
    return {**held[0], **moved, "fingerprint": trees.digest(held)}


def _published(jid: Any, ended: float) -> float:
    """Return the time in a JID, which is before Salt fetched and rendered anything, unless it is far off."""
    with contextlib.suppress(ValueError):
        issued = datetime.strptime(f"{str(jid)[:20]}Z", "%Y%m%d%H%M%S%f%z").timestamp()
        if ended - issued < _LONGEST_RUN:
            return issued
    return ended


def _argument(args: Any, name: str) -> str:
    for arg in args if isinstance(args, (list, tuple)) else ():
        if isinstance(arg, Mapping) and arg.get(name):
            return str(arg[name])
        if isinstance(arg, str) and arg.startswith(f"{name}="):
            return arg.partition("=")[2]
    return _ALL


def _seconds(result: Any) -> float:
    """Return how long the states of a result took. Their times are the minion's, and have no date."""
    states = result.values() if isinstance(result, dict) else ()
    with contextlib.suppress(KeyError, TypeError, ValueError):
        timed = [state for state in states if isinstance(state, dict) and state.get("start_time")]
        first, last = (pick(timed, key=operator.itemgetter("__run_num__")) for pick in (min, max))
        began, ended = (datetime.fromisoformat(f"2000-01-01 {s['start_time']}") for s in (first, last))
        return (ended - began).total_seconds() % 86400 + float(last["duration"]) / 1000
    return 0


def _timeline(opts: Mapping[str, Any], directory: str, reaching: float) -> list[dict[str, Any]]:
    """Return the revisions, oldest first. It reads the trees unless that was done since a time."""
    path, version = os.path.join(directory, "revisions"), None
    with contextlib.suppress(OSError):
        status = os.stat(path)
        version = status.st_ino, status.st_mtime_ns
    stored = _load_once(path, version)
    if not reaching <= stored["checked"] <= time.time():
        private.claim_directory(directory)
        private.touch(f"{path}.lock")
        with salt.utils.files.flopen(f"{path}.lock", "ab"):
            stored = _load(path)
            if not reaching <= stored["checked"] <= time.time():
                stored = _read_trees(opts, stored)
                with open(f"{path}.new", "wb", opener=private.opener) as file:
                    file.write(codec.encode(stored))
                os.replace(f"{path}.new", path)
    return list(stored["timeline"])


@functools.lru_cache(maxsize=1)
def _load_once(path: str, _version: object) -> dict[str, Any]:
    """The file has a digest for each file of the trees, which is too much to decode for each return."""
    return _load(path)


def _load(path: str) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError), open(path, "rb") as file:
        stored = codec.decode(file.read())
        return {key: stored[key] for key in ("checked", "digests", "timeline")}
    return {"checked": 0, "digests": {}, "timeline": []}


def _read_trees(opts: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    now, reader = time.time(), trees.Reader(opts, stored["digests"])
    sources = {"states": reader.states(), "pillar": reader.pillar()}
    entry: dict[str, Any] = {part: _by_environment(found) for part, found in sources.items()}
    timeline = [old for old in stored["timeline"] if old["since"] <= now]  # a clock may have been set back
    if not timeline or any(timeline[-1][part] != entry[part] for part in sources):
        moved = [source.moved for found in sources.values() for group in found.values() for source in group]
        timeline.append({**entry, "since": min(max([*moved, stored["checked"]]), now)})
    return {"checked": now, "digests": reader.digests, "timeline": timeline[-_KEPT:]}


def _by_environment(sources: trees.Sources) -> dict[str, Any]:
    """Describe each environment. A run that names none goes by base's commit, and may have used any."""
    shared = sources.get(trees.EVERY, [])
    described = {env: _tree(own + shared, own + shared) for env, own in sources.items() if env != trees.EVERY}
    if sources:
        main = sources.get("base") or next(iter(sources.values())) if described else []
        described[_ALL] = _tree(main + shared, [source for env in sorted(sources) for source in sources[env]])
    return described


def _tree(named: list[trees.Source], used: list[trees.Source]) -> dict[str, Any]:
    commits = list(dict.fromkeys(source.commit for source in named if source.commit))
    tree: dict[str, Any] = {"fingerprint": trees.digest(source.digest for source in used)}
    if commits:
        tree["commit"] = commits[0] if len(commits) == 1 else ",".join(commit[:12] for commit in commits)
        tree["dirty"] = any(source.dirty for source in named)
    return tree
