"""The callback, which tells `ledger ansible record` what Ansible does."""

from __future__ import annotations

import atexit
import getpass
import inspect
import os
import socket
from collections import Counter
from typing import Any

from ansible.executor.task_queue_manager import TaskQueueManager
from ansible.playbook.handler import Handler

from ansible import constants, context
from ansible.plugins.callback import CallbackBase

from ..plugin_utils.outcome import Outcome
from ..plugin_utils.recorder import Recorder
from ..plugin_utils.secrets import MASK, Secrets
from ..plugin_utils.tasks import Tasks
from ..plugin_utils.vaults import Vaults

DOCUMENTATION = """
name: ledger
type: notification
short_description: Record each run as a job in a ledger
description:
  - A playbook run or an ad-hoc command is a job, a host is a minion, and a task is a state result.
  - The ledger is found as its command line finds it, by E(LEDGER_SERVER) and E(LEDGER_TOKEN),
    or else by E(LEDGER_DATA). While it is down, runs wait under C(~/.ansible/ledger).
requirements:
  - the ledger binary on the controller
  - for ad-hoc commands, bin_ansible_callbacks
options:
  binary:
    description: The name or the path of the ledger binary.
    default: ledger
    env: [{name: LEDGER_BIN}]
    ini: [{section: callback_ledger, key: binary}]
  server:
    description: The URLs of the ledger's servers, with commas.
    env: [{name: LEDGER_SERVER}]
    ini: [{section: callback_ledger, key: server}]
"""

_AD_HOC = "__adhoc_playbook__"


def _queue_manager() -> Any:
    """Return the caller. Only its counts say that a failure was rescued, and they make the recap."""
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), TaskQueueManager):
        frame = frame.f_back
    assert frame, "only a TaskQueueManager calls a callback"
    return frame.f_locals["self"]


class CallbackModule(CallbackBase):  # type: ignore[misc]
    """One for each process of Ansible, which may run several playbooks."""

    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "jobledger.ansible.ledger"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self) -> None:
        super().__init__()
        self._manager: Any = None
        self._recorder: Recorder | None = None
        self._counted: Counter[tuple[str, str]] = Counter()
        self._prompted: list[str] = []
        atexit.register(self._end, cut=True)

    def v2_playbook_on_start(self, playbook: Any) -> None:
        try:
            self._recorder = Recorder(
                self.get_option("binary"), self.get_option("server"), constants.ANSIBLE_HOME
            )
        except OSError as exc:
            self._display.warning(f"This run is not recorded ({exc}): install ledger, or set LEDGER_BIN")
            self.disabled = True
            return
        if not self._manager:
            self._manager = _queue_manager()
            self._secrets = Secrets(
                Vaults(self._manager.get_loader(), self._manager.get_inventory()._sources)
            )
            self._secrets.add(self._manager.passwords)
        self._plays, self._play = playbook.get_plays(), None
        path = "" if playbook._file_name == _AD_HOC else os.path.realpath(playbook._file_name)
        self._tasks = Tasks(self._secrets, self._manager.get_loader(), path, self._get_diff)
        self._start(playbook._file_name, path)

    def _start(self, typed: str, path: str) -> None:
        given = context.CLIARGS
        selection = {
            "tags": [tag for tag in given.get("tags", ()) if tag != "all"],
            **{name: given.get(name) for name in ("skip_tags", "start_at_task", "step")},
        }
        options = {**selection, "check": given.get("check")}
        options.update(diff=given.get("diff"), extra_vars=self._manager.get_variable_manager().extra_vars)
        args: list[Any] = [typed]
        if not path:
            args = [
                given["module_name"],
                MASK if constants.DEFAULT_NO_LOG else self._secrets.mask(given["module_args"]),
            ]
        if keywords := {name: self._secrets.mask(value) for name, value in options.items() if value}:
            args.append({"__kwarg__": True, **keywords})
        sudo = os.environ.get("SUDO_USER")
        self._send(
            start={
                "playbook": path,
                "inventory": [os.path.abspath(s) for s in given.get("inventory") or () if os.path.exists(s)],
                "args": [arg for arg in args if arg],
                "limit": given.get("subset") or "",
                "user": f"sudo_{sudo}" if sudo else _user(),
                "controller": socket.gethostname(),
                "partial": any(selection.values()),
            }
        )

    def _send(self, **line: Any) -> None:
        if self._recorder:
            self._recorder.send(line)

    def _stopped(self) -> list[str]:
        return sorted(self._manager._failed_hosts)

    def v2_playbook_on_vars_prompt(self, varname: str, private: bool = True, *_: Any, **__: Any) -> None:
        if private:
            self._prompted.append(varname)

    def v2_playbook_on_play_start(self, play: Any) -> None:
        inventory = self._manager.get_inventory()
        for name in self._prompted:
            self._secrets.add(play.vars.get(name))
        self._tasks.play = self._tasks.title(play)
        batch = {
            "play": self._tasks.play,
            "pattern": play.hosts if isinstance(play.hosts, str) else ",".join(play.hosts),
            "hosts": [host.name for host in inventory.get_hosts(play.hosts)],
            "last": play._uuid == self._plays[-1]._uuid,
            "stopped": self._stopped(),
        }
        if self._play != play._uuid:
            self._play = play._uuid
            handlers = [handler for block in play.handlers for handler in block.block]
            batch["handlers"] = [self._tasks.identify(h)[:2] for h in handlers if isinstance(h, Handler)]
            batch["all"] = [host.name for host in inventory.get_hosts(play.hosts, ignore_restrictions=True)]
        self._send(batch=batch)

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool = False) -> None:
        self._send(task=self._tasks.title(task))

    v2_playbook_on_handler_task_start = v2_playbook_on_task_start

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self._tasks.begin(host.name)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        self._tasks.note_item(result)

    v2_runner_item_on_failed = v2_runner_item_on_ok

    def _was_counted(self, result: Any, column: str) -> bool:
        """Return whether Ansible has just added one to a column of the host's recap."""
        key = column, result.host.name
        before, self._counted[key] = self._counted[key], getattr(self._manager._stats, column).get(key[1], 0)
        return self._counted[key] > before

    def _finish(self, result: Any, status: str) -> None:
        key, state = self._tasks.state(result, status)
        self._send(result={"host": result.host.name, "key": key, "state": state})

    def v2_runner_on_ok(self, result: Any) -> None:
        self._finish(result, "ok")

    def v2_runner_on_skipped(self, result: Any) -> None:
        self._finish(result, "skipped")

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        if self._was_counted(result, "failures"):
            self._finish(result, "failed")
        else:
            self._finish(result, "rescued" if self._was_counted(result, "rescued") else "ignored")

    def v2_runner_on_unreachable(self, result: Any) -> None:
        if self._was_counted(result, "dark"):
            reason = " ".join(str(Outcome(result, self._secrets).message(with_output=False)).split())
            self._send(unreachable={"host": result.host.name, "reason": reason})
        else:
            self._finish(result, "ignored")

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._end(cut=False)

    def _end(self, cut: bool) -> None:
        if not self._recorder:
            return
        self._send(end={"cut": cut, "stopped": self._stopped()})
        recorder, self._recorder = self._recorder, None
        jid, warning = recorder.close()
        if warning:
            self._display.warning(f"ledger: {warning}")
        else:
            self._display.verbose(f"Recorded as job {jid}", caplevel=1)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under an id that has no name
        return str(os.getuid())
