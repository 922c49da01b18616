"""Errors that would otherwise be logged for every return of a fleet."""

from __future__ import annotations

import logging
import math
import time

log = logging.getLogger(__name__)

_EVERY = 60.0
_logged: dict[str, float] = {}


def notice(topic: str, message: str, *args: object) -> None:
    """Log an error, unless this process has logged one on that topic in the last minute."""
    if time.monotonic() - _logged.get(topic, -math.inf) >= _EVERY:
        _logged[topic] = time.monotonic()
        log.error(message, *args)
