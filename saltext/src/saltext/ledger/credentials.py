"""Salt's own credentials, which must not reach the spool's files.

The ledger has the same rule, in internal/result. Here a credential becomes None
rather than going, so that the ledger still lists its path as removed.
"""

from __future__ import annotations

from typing import Any, Mapping

_FIELDS = ("key", "password", "token", "tok")
_TOKEN_RUNNERS = ("runner.auth.mk_token", "runner.auth.del_token")


def _blank(data: Any, *fields: str) -> Any:
    if not isinstance(data, Mapping):
        return data
    return {key: None if key in fields else value for key, value in data.items()}


def blank(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of a load, or of an event's data, without the values of its credentials."""
    clean: dict[str, Any] = _blank(data, *_FIELDS)
    if "kwargs" in clean:
        clean["kwargs"] = _blank(clean["kwargs"], *_FIELDS)
    result = clean.get("return")
    wrapped = isinstance(result, Mapping) and result.get("fun") in _TOKEN_RUNNERS
    if wrapped or clean.get("fun") in _TOKEN_RUNNERS:
        clean = _blank(clean, "arg", "fun_args")
        if isinstance(result, Mapping):
            clean["return"] = blank(result) if wrapped else _blank(result, "token")
    return clean


def drop_blanks(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return a blanked load as the ledger will give it."""
    clean = {key: value for key, value in data.items() if key not in _FIELDS}
    if isinstance(kwargs := clean.get("kwargs"), Mapping):
        clean["kwargs"] = {key: value for key, value in kwargs.items() if key not in _FIELDS}
    return clean
