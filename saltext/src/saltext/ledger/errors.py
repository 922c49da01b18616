"""What can go wrong between Salt and the ledger."""

from __future__ import annotations


class LedgerError(Exception):
    """The ledger could not be reached, or refused a request. ``kind`` is the API's."""

    def __init__(self, message: str, kind: str = "unavailable") -> None:
        super().__init__(message)
        self.kind = kind


class RefusedError(LedgerError):
    """The ledger will never take this request, so there is no point in keeping it for later."""


class SilenceError(LedgerError):
    """The ledger did not answer in time."""


class SpoolError(LedgerError):
    """The spool, or one record in it, cannot be written or read."""
