"""The process that keeps and delivers a run. Ansible never waits for the ledger, only briefly for this."""

from __future__ import annotations

import json
import os
import select
import subprocess
import time
from typing import Any

# In seconds. The recorder itself answers sooner than _LAST_WORD, so these only guard against its hanging.
_STALL, _LAST_WORD = 1.0, 6.0
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


class Recorder:
    """`ledger ansible record`, in a session of its own, so that it outlives Ctrl-C and a killed Ansible."""

    def __init__(self, binary: str, server: str | None, home: str) -> None:
        env = {**os.environ, "ANSIBLE_HOME": home, **({"LEDGER_SERVER": server} if server else {})}
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            [os.path.expanduser(binary), "ansible", "record"],
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.STDOUT,
            bufsize=0,
            env=env,
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self._unsent, self._stalled = bytearray(), False
        os.set_blocking(self._input.fileno(), False)
        # The end of the pipe tells of Ansible's death, so no worker may keep that open.
        os.register_at_fork(after_in_child=self._input.close)

    def send(self, line: dict[str, Any]) -> None:
        """Pass on a line. If the recorder has stalled, keep it for later without waiting."""
        text = _ENCODER.encode({"time": time.time(), **line})
        self._unsent += text.encode(errors="replace") + b"\n"
        self._flush(0 if self._stalled else _STALL)

    def _flush(self, patience: float) -> None:
        try:
            while True:
                del self._unsent[: self._input.write(self._unsent) or 0]
                if not self._unsent or not _ready(self._input, select.POLLOUT, patience):
                    break
        except OSError:  # it has ended, and close says why
            self._unsent.clear()
        self._stalled = bool(self._unsent)

    def close(self) -> tuple[str, str]:
        """End the run. Return its JID, and a warning unless the ledger has all of it."""
        self._flush(_STALL)
        self._input.close()
        with self._output:
            if self._stalled or not _ready(self._output, select.POLLIN, _LAST_WORD):
                return "", f"the recorder, process {self._process.pid}, hangs: this run may be incomplete"
            said = self._output.read(1 << 16).decode(errors="replace")
        try:
            answer = json.loads(said)
            return answer["jid"], answer.get("warning", "")
        except (ValueError, KeyError, TypeError):
            return "", f"the recorder has failed, so this run may be incomplete. {said}".strip()


def _ready(pipe: Any, event: int, seconds: float) -> bool:
    poller = select.poll()
    poller.register(pipe, event)
    return bool(poller.poll(seconds * 1000))
