"""Msgpack as Salt speaks it, so that values come back as they went in."""

from __future__ import annotations

import contextlib
import gc
from typing import Any, Iterator

import msgpack
import salt.exceptions
import salt.payload

_SALT_EXTENSIONS = (78, 79)  # a datetime and a constant


def encode(value: Any) -> bytes:
    """Encode with Salt's own rules, keeping bytes apart from text."""
    encoded: bytes = salt.payload.dumps(value, use_bin_type=True)
    return encoded


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """Pause the collector, which would go through a large answer again and again, and find nothing."""
    # Only who will resume it pauses it: else a thread could undo another's resuming.
    if collecting := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def decode(data: bytes) -> Any:
    """Decode an answer. One value that Python cannot hold does not spoil the rest."""
    options = {"raw": False, "strict_map_key": False, "ext_hook": _extension}
    with uncollected():
        try:
            return msgpack.unpackb(data, **options)
        except TypeError:
            # Writers other than Salt may use a list or a map as a key.
            return msgpack.unpackb(data, object_pairs_hook=_with_hashable_keys, **options)


def _extension(code: int, data: bytes) -> Any:
    if code not in _SALT_EXTENSIONS:
        return data
    try:
        return salt.payload.loads(msgpack.packb(msgpack.ExtType(code, data)), encoding="utf-8")
    except salt.exceptions.SaltDeserializationError:
        return data


def _with_hashable_keys(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    return {repr(key) if isinstance(key, (list, dict)) else key: value for key, value in pairs}
