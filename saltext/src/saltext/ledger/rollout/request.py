"""What an operator asks of a rollout."""

from __future__ import annotations

import hashlib
import json
import math
import re
from typing import Any, NamedTuple

from saltext.ledger.errors import LedgerError

# Where a job's metadata says what part it has in a rollout.
METADATA_KEY = "ledger_rollout"


def digest(*values: Any) -> str:
    """Return a short name for some values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=repr).encode()).hexdigest()[:16]


class Request(NamedTuple):
    """The checked arguments of ``ledger.rollout``."""

    command: str
    services: list[str] | None
    reverse: bool
    batch: str | None
    test: bool
    failhard: bool
    resume: bool | str | None

    @classmethod
    def read(
        cls, command: Any, services: Any, reverse: Any, batch: Any, test: Any, failhard: Any, resume: Any
    ) -> Request:
        """Refuse what could be meant in two ways: a mistake here would run on the fleet."""
        for name, flag in {"reverse": reverse, "test": test, "failhard": failhard}.items():
            if not isinstance(flag, bool):
                raise LedgerError(f"{name} must be True or False, not {flag!r}", "invalid")
        if batch is not None and not re.fullmatch(r"[1-9]\d*|([1-9]\d?|100)%", str(batch)):
            raise LedgerError(f"batch must be a number above 0, or such as 25%, not {batch!r}", "invalid")
        if services is not None:
            listed = services if isinstance(services, (list, tuple)) else str(services).split(",")
            services = [str(name).strip() for name in listed]
            if not services or not all(services):
                raise LedgerError("services has an empty name: name them, or leave it out for all", "invalid")
        if resume is not None and not isinstance(resume, bool):
            resume = str(resume)
        if test and resume:
            raise LedgerError("a test run resumes nothing: leave out resume or test", "invalid")
        return cls(str(command), services, reverse, batch and str(batch), test, failhard, resume)

    def batches(self, minions: list[str]) -> list[list[str]]:
        """Cut a service's minions into batches."""
        size = len(minions)
        if self.batch and self.batch.endswith("%"):
            size = math.ceil(size * int(self.batch[:-1]) / 100)
        elif self.batch:
            size = int(self.batch)
        return [minions[at : at + size] for at in range(0, len(minions), max(size, 1))]

    def arguments(self) -> list[Any]:
        """Return the arguments, as a job's load holds them."""
        given = {name: value for name, value in self._asdict().items() if value and name != "command"}
        return [self.command, {"__kwarg__": True, **given}] if given else [self.command]
