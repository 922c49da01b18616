"""Other returners that get every write too, and whose jobs stay visible."""

from __future__ import annotations

import copy
import logging
from typing import Any, Callable, Mapping

import salt.loader

from saltext.ledger import settings
from saltext.ledger.notices import notice

log = logging.getLogger(__name__)

# What a call gives if the mirror lacks the function, and if that raised.
ABSENT, FAILED = object(), object()


class Mirrors:
    """The returners in ``ledger.mirrors``. One that fails is logged, and stops nothing."""

    def __init__(self, opts: Mapping[str, Any], functions: Any) -> None:
        self.names = list(settings.read(opts).mirrors)
        self._loader = None
        if self.names:
            # A returner cannot see its siblings. It loads copies, so that Salt's own keep their globals.
            self._loader = salt.loader.returners(dict(opts), functions, loaded_base_name="salt.mirrored")
        self._functions: dict[str, Callable[..., Any] | None] = {}
        for name in list(self.names):
            if name == "ledger" or (name == "multi_returner" and "ledger" in (opts.get(name) or ())):
                log.error("ledger.mirrors lists %s, which leads back to the ledger: remove it", name)
                self.names.remove(name)

    def has(self, name: str, function: str) -> bool:
        """Return whether a mirror has a function. Salt's loader is slow to say no, so this remembers."""
        key = f"{name}.{function}"
        if key not in self._functions and self._loader is not None:
            self._functions[key] = self._loader.get(key)
        return self._functions.get(key) is not None

    def call(self, name: str, function: str, /, *args: Any, quiet: bool = False, **kwargs: Any) -> Any:
        """Call one mirror, and return its answer, ABSENT or FAILED."""
        try:
            if self.has(name, function) and (target := self._functions[f"{name}.{function}"]):
                # Returners change the loads that they are given.
                return target(*map(copy.copy, args), **kwargs)
            if self._loader is not None and not self.has(name, "returner"):
                why = self._loader.missing_fun_string(f"{name}.returner")
                notice(f"mirror {name}", "The mirror %s cannot be loaded: %s", name, why)
        except Exception as exc:
            if not quiet:
                log.error("The mirror %s failed in %s: %r", name, function, exc)
            return FAILED
        return ABSENT

    def each(self, function: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        """Call each mirror that has a function, and return the answers of those that gave one."""
        answers = [self.call(name, function, *args, **kwargs) for name in self.names]
        return [answer for answer in answers if answer is not FAILED and answer is not ABSENT]

    def save_load(self, jid: Any, load: dict[str, Any], minions: list[str] | None) -> None:
        """Pass on a load, as Salt would to each mirror by itself."""
        for name in self.names:
            # Salt spares local_cache the return that would overwrite a job's load, except from a syndic.
            # That cache raises for a load without a target, which is a load all the same.
            echo = name == "local_cache" and "return" in load and "Minions" not in load
            if not (echo and self.call(name, "get_load", jid, quiet=True)):
                self.call(name, "save_load", jid, load, *([] if minions is None else [minions]))
