"""A task's result as a state result. docs/reference/format.md describes its fields."""

from __future__ import annotations

import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ansible._internal._datatag._tags import Origin, SourceWasEncrypted
from ansible.playbook.handler import Handler

from .outcome import Outcome
from .secrets import Secrets

_SEPARATOR = "_|-"


@dataclass
class _Host:
    """A host runs one task at a time, whatever the strategy."""

    results: int = 0
    # How often it has run each task, by its file and its name.
    runs: Counter[tuple[str, str]] = field(default_factory=Counter)
    # These are of its current task: when that began, its id if it has ended, and what its loop has changed.
    began: float = 0.0
    ended_as: tuple[str, str] | None = None
    changed: list[str] = field(default_factory=list)

    def number(self, task: Any, file: str, title: str) -> str:
        """Tell a task from its earlier runs. An include of a missing file ends twice, and counts once."""
        if not self.ended_as or self.ended_as[0] != task._uuid:
            self.runs[file, title] += 1
            self.ended_as = task._uuid, title + (f" #{n}" if (n := self.runs[file, title]) > 1 else "")
        return self.ended_as[1]


class Tasks:
    """The tasks of one run. A task has the same id in every run, whichever others are selected."""

    def __init__(
        self, secrets: Secrets, loader: Any, playbook: str, render_diff: Callable[[Any], str]
    ) -> None:
        self._secrets, self._loader, self._playbook = secrets, loader, playbook
        self._render_diff = render_diff
        self.play = ""
        self._identities: dict[str, tuple[str, str, int]] = {}
        self._ranks: dict[str, dict[int, int]] = {}
        self._hosts: defaultdict[str, _Host] = defaultdict(_Host)

    def title(self, thing: Any) -> str:
        """Return a task's or a play's name as written. Rendered, it is one host's, and may have secrets."""
        written = getattr(thing, "_ds", None)
        name = str(
            (written.get("name") if isinstance(written, Mapping) else thing.name)
            or getattr(thing, "action", "")
        )
        return str(self._secrets.mask(name)) if self._is_vault(_place(thing)[0]) else name

    def identify(self, task: Any) -> tuple[str, str, int]:
        """Return a task's file, its id unless it runs again, and its line."""
        if task._uuid not in self._identities:
            self._identities[task._uuid] = self._identify(task)
        return self._identities[task._uuid]

    def _identify(self, task: Any) -> tuple[str, str, int]:
        path, line = _place(task)
        if not self._playbook or not path:
            return "", self.title(task), 0
        if path not in self._ranks:
            document = self._loader.load_from_file(path, unsafe=True, trusted_as_template=True)
            self._ranks[path] = _rank_namesakes(document)
        # A collection or a role is the same wherever it is installed.
        _, installed, file = path.rpartition("/ansible_collections/")
        if not installed:
            file = os.path.relpath(os.path.realpath(path), os.path.dirname(self._playbook))
        if file.startswith("..") and "/roles/" in file:
            file = "roles/" + file.rpartition("/roles/")[2]
        rank = self._ranks[path].get(line, 1)
        return file, self.title(task) + (f" ({rank})" if rank > 1 else ""), line

    def _is_vault(self, path: str) -> bool:
        return bool(SourceWasEncrypted.is_tagged_on(self._loader._FILE_CACHE.get(path)))

    def begin(self, name: str) -> None:
        """Note that a host begins its next task."""
        host = self._hosts[name]
        host.began, host.ended_as, host.changed = time.monotonic(), None, []

    def note_item(self, result: Any) -> None:
        """Take in one round of a loop. Only here are its arguments known."""
        if result.is_changed():
            self._hosts[result.host.name].changed += Outcome(result, self._secrets).names()

    def state(self, result: Any, status: str) -> tuple[str, dict[str, Any]]:
        """Return the key and the fields. The status is ok, failed, skipped, ignored or rescued."""
        task, host, outcome = result.task, self._hosts[result.host.name], Outcome(result, self._secrets)
        file, title, line = self.identify(task)
        title = host.number(task, file, title)
        names = [] if status == "skipped" else list(dict.fromkeys(outcome.names()))
        name = names.pop(0) if names else title
        changed = result.is_changed() and status != "skipped"
        predicted = bool(task.check_mode)
        changes = (
            outcome.changes(self._render_diff)
            if changed and not (predicted and status in ("failed", "rescued"))
            else {}
        )
        if status == "skipped":
            comment = outcome.why_skipped()
        elif status == "ok" and not changes and (not self._playbook or task.action.endswith("debug")):
            comment = outcome.whole()
        else:
            comment = outcome.message(with_output=not changes)
        delegate = task.delegate_to
        facts = {
            "status": status not in ("ok", "failed") and status,
            "play": self._playbook and self.play,
            "role": task._role and task._role.get_name(),
            "line": line,
            "delegate": delegate and not outcome.hidden and self._secrets.mask(delegate),
            "handler": isinstance(task, Handler),
            "ad_hoc": not self._playbook,
            "names": changes and not outcome.hidden and list(dict.fromkeys(host.changed + names)),
        }
        state = {
            "__id__": title,
            "__sls__": file,
            "__run_num__": host.results,
            "name": name,
            "result": False if status == "failed" else None if changes and predicted else True,
            "comment": comment,
            "changes": changes,
            "duration": float(round((time.monotonic() - host.began) * 1000) if host.began else 0),
            "__task__": {key: value for key, value in facts.items() if value},
        }
        host.results, host.began = host.results + 1, 0
        module, _, function = str(task.resolved_action or task.action).rpartition(".")
        parts = (module or "ansible", f"{file}: {title}".replace(_SEPARATOR, " "), name, function)
        return _SEPARATOR.join(parts), state


def _place(thing: Any) -> tuple[str, int]:
    path, _, line = (thing.get_path() or "").rpartition(":")
    return (path, int(line)) if line.isdigit() and os.path.isabs(path) else ("", 0)


def _rank_namesakes(document: Any) -> dict[int, int]:
    """Number the tasks of a file that have the same name, by their lines."""
    seen: Counter[str] = Counter()
    ranks = {}
    for task in _tasks_in(document):
        # A task without a name is known by its module.
        name = str(task.get("name") or next((key for key in task if key not in Handler.fattributes), ""))
        seen[name] += 1
        if origin := Origin.get_tag(task):
            ranks[origin.line_num] = seen[name]
    return ranks


def _tasks_in(entries: Any) -> Iterator[Mapping[str, Any]]:
    for entry in entries if isinstance(entries, list) else ():
        if not isinstance(entry, Mapping):
            continue
        if "hosts" not in entry and "block" not in entry:
            yield entry
        for name in ("pre_tasks", "tasks", "post_tasks", "handlers", "block", "rescue", "always"):
            yield from _tasks_in(entry.get(name))
