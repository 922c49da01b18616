"""The values that only Ansible knows to be secret: those from a vault, and those that were typed unseen.

They are masked here, so they reach neither the spool nor the ledger. The ledger's own rules come afterwards.
"""

from __future__ import annotations

import base64
import contextlib
import functools
import json
import math
import re
import urllib.parse
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import markupsafe
import yaml
from ansible.parsing.vault import EncryptedString

from .vaults import Vaults

MASK = "[redacted]"
_ANSIBLES_MASK = "$REDACTED$"  # from ansible-core 2.22 on
# A shorter secret is masked only where it stands as a word: "root" is also in "chroot".
_LEAST_INSIDE = 6
# A smaller number, as of a count or a mode, would mask too much.
_LEAST_NUMBER = 1000
_SWITCHES = {"true", "false", "yes", "no", "on", "off", "null", "none"}
# A larger vault is a file to copy, which Ansible shows in no diff. It is masked only as a whole.
_MOST_SPLIT = 256 << 10
_MOST_TEXT, _MOST_DEPTH = 64 << 10, 12


class Secrets:
    """All that are known so far."""

    def __init__(self, vaults: Vaults) -> None:
        self._vaults = vaults
        # Each is under its longest word, since a result may have it folded onto several lines.
        self._known: dict[str, set[str]] = {}
        self._mask_text = functools.lru_cache(maxsize=4096)(self._search)

    def add(self, value: Any) -> None:
        """Note all texts in a value as secrets."""
        for text in _texts(value):
            self._learn(*_spellings(text), *_lines(text))

    def _learn(self, *spellings: str) -> None:
        for text in filter(_is_telling, map(str.strip, spellings)):
            self._known.setdefault(max(text.split(), key=len), set()).add(text)
        self._mask_text.cache_clear()

    def _catch_up(self) -> None:
        for plaintext in self._vaults.news():
            text = plaintext.decode(errors="replace")
            if _is_telling(text.strip()):
                self._learn(text, base64.b64encode(plaintext).decode())
            if len(text) <= _MOST_SPLIT:
                self.add([text, _parsed(text)])

    def mask(self, value: Any, depth: int = 0) -> Any:
        """Return a value as plain JSON of a bounded size, without its secrets."""
        if depth == 0:
            self._catch_up()
        if isinstance(value, EncryptedString):
            return MASK
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, (int, float)) and math.isfinite(value):
            return MASK if str(value) in self._known.get(str(value), ()) else value
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        if isinstance(value, str) or not isinstance(value, (Mapping, Sequence)):
            return _abridged(self._mask_text(str(value)))
        if depth == _MOST_DEPTH:
            return "…"
        if isinstance(value, Mapping):
            return {self._mask_text(str(key)): self.mask(item, depth + 1) for key, item in value.items()}
        return [self.mask(item, depth + 1) for item in value]

    def _search(self, text: str) -> str:
        text = text.replace(_ANSIBLES_MASK, MASK)
        # A search for each is far faster than one pattern of thousands.
        found = [secret for word, secrets in self._known.items() if word in text for secret in secrets]
        for secret in sorted(found, key=lambda secret: (-len(secret), secret)):
            text = (
                text.replace(secret, MASK)
                if len(secret) > _MOST_TEXT
                else _pattern_of(secret).sub(MASK, text)
            )
        return text

    def mask_diff(self, diff: str) -> str:
        """Mask a diff, whose context may have any secret, and whose removed lines may have earlier ones."""
        self._catch_up()
        self._vaults.open_all()
        self._catch_up()
        if (masked := self._mask_text(diff)) != diff:
            masked = re.sub(r"(?m)^-(?!-- before).+", f"-{MASK}", masked)
        return _abridged(masked)


def _pattern_of(secret: str) -> re.Pattern[str]:
    """Match a secret, or a mask, which must stay whole. A fold may have a diff's sign or YAML's escape."""
    pattern = r"(?:\\?\s|(?<=\n)[+-])+".join(map(re.escape, secret.split()))
    if len(secret) < _LEAST_INSIDE:
        pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
    return re.compile(f"{re.escape(MASK)}|{pattern}")


def _abridged(text: str) -> str:
    if len(text) <= _MOST_TEXT:
        return text
    half = _MOST_TEXT // 2
    return f"{text[:half]}\n… {len(text) - _MOST_TEXT} characters left out …\n{text[-half:]}"


def _parsed(text: str) -> Any:
    """Return the values of a vault that is YAML or JSON, each as it is written, whatever its tag."""
    with contextlib.suppress(yaml.YAMLError, RecursionError):
        if not isinstance(document := yaml.load(text, yaml.BaseLoader), str):
            return document


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, (str, bytes)):
        yield value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _is_telling(text: str) -> bool:
    if text.isdecimal():
        return len(text) >= len(str(_LEAST_NUMBER))
    return len(text) >= _LEAST_INSIDE or (
        len(text) > 1 and text.lower() not in _SWITCHES and bool(re.search(r"\w", text))
    )


def _spellings(secret: str) -> Iterator[str]:
    """Yield a secret as the usual filters would write it."""
    if not _is_telling(bare := secret.strip()):
        return
    yield from (bare, json.dumps(bare)[1:-1], repr(bare)[1:-1], re.escape(bare), str(markupsafe.escape(bare)))
    yield from (bare.replace("'", "'\"'\"'"), bare.replace("'", "''"))
    for raw in {secret.encode(errors="replace"), bare.encode(errors="replace")}:
        yield from (urllib.parse.quote(raw), urllib.parse.quote(raw, safe=""), urllib.parse.quote_plus(raw))
        yield base64.b64encode(raw).decode()


def _lines(secret: str) -> Iterator[str]:
    """Yield the parts that a diff or a template may show alone: the lines, less what Jinja replaces."""
    for part in re.split(r"\n|{{.*?}}|{%.*?%}", secret):
        if len(part.strip()) >= _LEAST_INSIDE:
            yield part
