"""The values that only Ansible knows to be secret: those from a vault, and those that were typed unseen.

They are masked here, so they reach neither the spool nor the ledger. The ledger's own rules come afterwards.
"""

from __future__ import annotations

import base64
import contextlib
import gc
import json
import math
import os
import re
import tempfile
import urllib.parse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from ansible.parsing.vault import EncryptedString, VaultLib, is_encrypted_file
from cryptography.fernet import Fernet

MASK = "[redacted]"
# A shorter secret is masked only where it stands as a word: "root" is also in "chroot".
_LEAST_INSIDE = 6
# A smaller number, as of a count or a mode, would mask too much.
_LEAST_NUMBER = 1000
_MOST_TEXT, _MOST_DEPTH = 64 << 10, 12


class Secrets:
    """What one process of Ansible and its workers have decrypted."""

    def __init__(self) -> None:
        self._plaintexts: set[bytes] = set()
        self._known: set[str] = set()
        self._shared: int | None = None
        self._read, self._cipher = 0, Fernet(Fernet.generate_key())

    def watch(self, manager: Any) -> None:
        """Learn of all that is decrypted from now on, and of what has been."""
        if self._shared is not None:
            return
        # Workers decrypt too. Each adds to this file before it sends the result that may hold the secret.
        self._shared, path = tempfile.mkstemp()
        self._append = os.open(path, os.O_WRONLY | os.O_APPEND)
        os.unlink(path)
        decrypt = VaultLib.decrypt_and_get_vault_id

        def decrypt_and_tell(vault: Any, *args: Any, **kwargs: Any) -> Any:
            answer = decrypt(vault, *args, **kwargs)
            if (plaintext := bytes(answer[0])) not in self._plaintexts:
                os.write(self._append, self._cipher.encrypt(plaintext) + b"\n")
            return answer

        VaultLib.decrypt_and_get_vault_id = decrypt_and_tell
        self.add(manager.passwords)
        if manager.get_loader()._vault.secrets:
            self._recall(manager.get_loader(), manager.get_inventory()._sources)

    def _recall(self, loader: Any, inventories: list[str]) -> None:
        """Ansible has read its inventory, its playbook and its extra variables before it loads a callback."""
        paths = [Path(name) for name in (*loader._FILE_CACHE, *inventories)]
        paths += [inner for outer in paths if os.path.isdir(outer) for inner in outer.rglob("*")]
        for path in filter(os.path.isfile, paths):
            with contextlib.suppress(Exception), path.open(
                "rb"
            ) as file:  # then Ansible has not read it either
                if is_encrypted_file(file):
                    loader.get_text_file_contents(str(path))
        for thing in gc.get_objects():
            if type(thing) is EncryptedString and thing._plaintext is not None:
                self.add(str(thing))

    def _catch_up(self) -> None:
        if self._shared is None or (size := os.fstat(self._shared).st_size) == self._read:
            return
        whole, newline, _ = os.pread(self._shared, size - self._read, self._read).rpartition(b"\n")
        self._read += len(whole + newline)
        for plaintext in set(map(self._cipher.decrypt, whole.split())) - self._plaintexts:
            self._plaintexts.add(plaintext)
            text = plaintext.decode(errors="replace")
            self.add([text, *_values_in(text)])

    def add(self, value: Any) -> None:
        """Note all texts in a value as secrets."""
        for text in _texts(value):
            self._known.update(_spellings(text))

    def mask(self, value: Any, depth: int = 0) -> Any:
        """Return a value as plain JSON of a bounded size, without its secrets."""
        if depth == 0:
            self._catch_up()
        if isinstance(value, EncryptedString):
            return MASK
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, (int, float)) and math.isfinite(value):
            return MASK if abs(value) >= _LEAST_NUMBER and str(value) in self._known else value
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        if isinstance(value, str) or not isinstance(value, (Mapping, Sequence)):
            return _abridged(self._mask_text(str(value)))
        if depth == _MOST_DEPTH:
            return "…"
        if isinstance(value, Mapping):
            return {self._mask_text(str(key)): self.mask(item, depth + 1) for key, item in value.items()}
        return [self.mask(item, depth + 1) for item in value]

    def _mask_text(self, text: str) -> str:
        if not self._known:
            return text
        # A search for each is far faster than one pattern of thousands.
        found = sorted((secret for secret in self._known if secret in text), key=lambda s: (-len(s), s))
        return re.sub("|".join(map(_pattern_of, found)), MASK, text) if found else text

    def mask_diff(self, diff: str) -> str:
        """Mask a diff. If it has a secret, a line that it removes may have an earlier one."""
        self._catch_up()
        if (masked := self._mask_text(diff)) != diff:
            masked = re.sub(r"(?m)^-(?!-- before).+", f"-{MASK}", masked)
        return _abridged(masked)


def _pattern_of(secret: str) -> str:
    literal = re.escape(secret)
    return literal if len(secret) >= _LEAST_INSIDE else rf"(?<![^\W_]){literal}(?![^\W_])"


def _abridged(text: str) -> str:
    if len(text) <= _MOST_TEXT:
        return text
    half = _MOST_TEXT // 2
    return f"{text[:half]}\n… {len(text) - _MOST_TEXT} characters left out …\n{text[-half:]}"


def _values_in(text: str) -> Iterator[Any]:
    """Yield the values in a vault that is YAML or JSON, or has the variables of an inventory or a shell."""
    with contextlib.suppress(yaml.YAMLError, RecursionError):
        yield yaml.load(text, yaml.BaseLoader)  # it has each scalar as it is written, whatever its tag
    for quoted, bare in re.findall(r"""(?m)(?:^|\s)[\w.]+ ?= ?(?:["'](.*?)["'](?!\S)|(\S+))""", text):
        yield quoted or bare


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, (str, bytes)):
        yield value.decode(errors="replace") if isinstance(value, bytes) else str(value)


_SWITCHES = {"true", "false", "yes", "no", "on", "off", "null", "none"}


def _spellings(secret: str) -> Iterator[str]:
    """Yield a secret as results may have it: line by line, escaped, quoted, or in base64."""
    for text in {secret, *secret.splitlines()}:
        line = text.strip()
        small = line.isdigit() and len(line) < len(str(_LEAST_NUMBER))
        if (
            small
            or line.lower() in _SWITCHES
            or len(line) < 2
            or (not re.search(r"\w", line) and len(line) < _LEAST_INSIDE)
        ):
            continue
        yield from (line, json.dumps(line)[1:-1], repr(line)[1:-1], line.replace("'", "'\"'\"'"))
        raw = text.encode(errors="replace")
        yield from (urllib.parse.quote(raw), urllib.parse.quote(raw, safe=""), urllib.parse.quote_plus(raw))
        yield base64.b64encode(raw).decode()
