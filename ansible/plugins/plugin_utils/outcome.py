"""What one task has said and changed on one host."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from .secrets import Secrets

Answer = Mapping[str, Any]

_HIDDEN = "hidden by no_log"
# Facts and the content of files are never kept, nor a checksum, which would confirm a guess at that content.
# The rest is in other fields too, or differs in every run.
_LEFT_OUT = {
    *("ansible_facts", "content", "checksum", "md5sum", "invocation", "include_args"),
    *("changed", "failed", "failed_when_result", "skipped", "skip_reason", "unreachable", "msg", "diff"),
    *(
        "item",
        "results",
        "ansible_loop",
        "ansible_loop_var",
        "ansible_index_var",
        "ansible_included_var_files",
    ),
    *("stdout_lines", "stderr_lines", "warnings", "deprecations", "exception", "uid", "gid"),
    *("start", "end", "delta", "src", "results_file", "ansible_job_id"),
}
_NAMED_BY = ("path", "dest", "name", "pkg", "cmd", "_raw_params")
_OUTPUTS = ("reason", "stdout", "stderr", "module_stdout", "module_stderr")
_MODULES_MASK = re.compile(r"\*{8}|VALUE_SPECIFIED_IN_NO_LOG_PARAMETER")
_COLOURS = re.compile(r"\x1b\[[\d;]*m")


class Outcome:
    """A result of Ansible. All that its methods return is masked."""

    def __init__(self, result: Any, secrets: Secrets) -> None:
        self._result, self._secrets = result, secrets
        task, answer = result.task, result.result
        # Some modules have a field of this name for their own ends.
        rounds = answer.get("results") if task.loop or task.loop_with else None
        self._rounds = [r for r in rounds if isinstance(r, Mapping)] if isinstance(rounds, list) else []
        # A loop that went wrong speaks through the first round that did.
        self._answer: Answer = next(filter(_went_wrong, self._rounds), answer)
        self.hidden = task.no_log is True or any(
            "censored" in a or a.get("_ansible_no_log") for a in (answer, *self._rounds)
        )

    def names(self) -> list[str]:
        """Return what it was about. The first name is an argument, and so the same however it ends."""
        if self.hidden or self._rounds:
            return []
        args = self._result.task.args
        # A module masks its own secret arguments, in this copy of them.
        echoed = self._answer.get("invocation", {}).get("module_args", {})
        if isinstance(args, Mapping):
            args = {
                **args,
                **{key: echoed[key] for key in _NAMED_BY if _MODULES_MASK.search(str(echoed.get(key)))},
            }
        given: Any = next((args[key] for key in _NAMED_BY if isinstance(args, Mapping) and args.get(key)), [])
        found = [*(given if isinstance(given, list) else [given]), *map(self._answer.get, ("path", "dest"))]
        return [self._secrets.mask(name) for name in found if isinstance(name, str) and name]

    def message(self, with_output: bool) -> Any:
        """Return its message, and perhaps what its command has printed."""
        if self.hidden:
            return _HIDDEN
        summed_up = self._rounds and self._answer is self._result.result  # "All items completed"
        lines: list[Any] = [None if summed_up else self._answer.get("msg")]
        if isinstance(label := self._answer.get("_ansible_item_label"), str) and lines[0]:
            lines = [f"item {label}: {lines[0]}"]
        lines = [line for line in (*lines, *map(self._answer.get, _OUTPUTS if with_output else ())) if line]
        return self._secrets.mask("\n".join(lines) if all(isinstance(line, str) for line in lines) else lines)

    def why_skipped(self) -> Any:
        """Return the condition that did not hold, or else the message."""
        condition = self._answer.get("false_condition")
        return self.message(False) if condition is None else self._secrets.mask(f"when: {condition}")

    def whole(self) -> Any:
        """Return all that it has answered, for a task that is run to get an answer."""
        if self.hidden:
            return _HIDDEN
        each = [
            r.get("msg") or _details(r) or r.get("item")
            for r in self._rounds or [self._answer]
            if not r.get("skipped")
        ]
        return self._secrets.mask(each[0] if len(each) == 1 else each)

    def changes(self, render_diff: Callable[[Any], str]) -> dict[str, Any]:
        """Return what it has changed, which is never empty."""
        if self.hidden:
            return {"changed": True}
        changed = [r for r in self._rounds if r.get("changed") and r is not self._answer]
        details = _details(self._answer)
        if changed:
            details["items"] = [{"item": r.get("_ansible_item_label"), **_details(r)} for r in changed]
        changes: dict[str, Any] = self._secrets.mask(details)
        if self._result.task.diff:
            diffs = [_diff_of(r, render_diff) for r in changed or [self._answer] if r.get("diff")]
            if diff := "\n".join(filter(None, diffs)):
                changes = {"diff": self._secrets.mask_diff(diff), **changes}
        return changes or {"changed": True}


def _went_wrong(answer: Answer) -> bool:
    return bool(answer.get("failed_when_result", answer.get("failed")) or answer.get("unreachable"))


def _details(answer: Answer) -> dict[str, Any]:
    left_out = {*_LEFT_OUT, answer.get("ansible_loop_var"), answer.get("ansible_index_var")}
    if isinstance(answer.get("status"), Mapping):  # all that systemd knows of a unit
        left_out.add("status")
    return {
        k: v for k, v in answer.items() if k not in left_out and str(k)[:1] != "_" and v not in ("", None)
    }


def _diff_of(answer: Answer, render: Callable[[Any], str]) -> str:
    """Name the file that is written, where Ansible names the temporary one that the text came from."""
    diff = _COLOURS.sub("", render(answer["diff"])).strip("\n")
    dest = answer.get("dest")
    return re.sub(r"(?m)^\+\+\+ after.*", lambda _: f"+++ after: {dest}", diff) if dest else diff
