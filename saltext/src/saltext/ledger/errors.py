"""What can go wrong between Salt and the ledger."""

from __future__ import annotations

import salt.exceptions


class LedgerError(Exception):
    """The ledger could not be reached, or refused a request. ``kind`` is the API's."""

    def __init__(self, message: str, kind: str = "unavailable") -> None:
        super().__init__(message)
        self.kind = kind


class RefusedError(LedgerError):
    """The ledger will never take this request, so there is no point in keeping it for later."""


class RemovedError(LedgerError):
    """The job has expired or was erased, so it will not appear however long one waits."""


class SilenceError(LedgerError):
    """The ledger did not answer in time."""


class SpoolError(LedgerError):
    """The spool, or one record in it, cannot be written or read."""


class UnansweredError(LedgerError, salt.exceptions.NotImplemented):  # type: ignore[misc]
    """A read of the job cache cannot tell. Of this base class alone, a runner gives no traceback."""

    _START = "The job cache cannot answer: "

    @classmethod
    def because(cls, cause: LedgerError) -> UnansweredError:
        """Return the error of a read that met another."""
        return cls(f"{cls._START}{cause}", cause.kind)

    @classmethod
    def became(cls, result: object) -> bool:
        """Return whether a runner's result is such an error."""
        return isinstance(result, str) and result.startswith(cls._START)
