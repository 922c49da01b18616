"""What Ansible decrypts. It tells no plugin, so two of its methods are wrapped."""

from __future__ import annotations

import contextlib
import gc
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.vault import EncryptedString, VaultLib, is_encrypted_file
from cryptography.fernet import Fernet

_OPENED, _LOADED = b"o", b"l"
_VARIABLE = re.compile(r"""(?m)(?:^|\s)\w+ ?= ?(?:["'](.*?)["'](?!\S)|(\S+))""")


class Vaults:
    """The vaults of one process of Ansible and of its workers."""

    def __init__(self, loader: Any, inventories: list[str]) -> None:
        self._loader, self._cipher = loader, Fernet(Fernet.generate_key())
        self._heard: set[bytes] = set()
        self._unopened: list[bytes] = []
        # A worker adds to this file before it sends the result that may hold the secret.
        (self._file, path), self._read = tempfile.mkstemp(), 0
        self._end = os.open(path, os.O_WRONLY | os.O_APPEND)
        os.unlink(path)
        decrypt, construct = VaultLib.decrypt_and_get_vault_id, EncryptedString.__init__

        def decrypt_and_tell(vault: Any, *args: Any, **kwargs: Any) -> Any:
            answer = decrypt(vault, *args, **kwargs)
            self._tell(_OPENED + answer[0])
            return answer

        def construct_and_tell(value: Any, **kwargs: Any) -> None:
            construct(value, **kwargs)
            self._tell(_LOADED + value._ciphertext.encode())

        VaultLib.decrypt_and_get_vault_id, EncryptedString.__init__ = decrypt_and_tell, construct_and_tell
        if loader._vault.secrets:
            self._recall(inventories)

    def _tell(self, news: bytes) -> None:
        if news not in self._heard:
            os.write(self._end, self._cipher.encrypt(news) + b"\n")

    def _recall(self, inventories: list[str]) -> None:
        """Ansible reads its inventory, its playbook and its extra variables before it loads a callback."""
        for path in list(self._loader._FILE_CACHE):
            self._open(path)
        for source in filter(os.path.exists, inventories):
            for path in (source, *Path(source).rglob("*")):
                for quoted, bare in _VARIABLE.findall(self._open(str(path))):
                    self._tell(_OPENED + (quoted or bare).encode())
        for thing in gc.get_objects():
            if type(thing) is EncryptedString:
                opened = thing._plaintext is not None
                self._tell(_OPENED + str(thing).encode() if opened else _LOADED + thing._ciphertext.encode())

    def _open(self, path: str) -> str:
        """Return the text of a file if that is a vault. One that fails here has failed for Ansible too."""
        with contextlib.suppress(OSError, AnsibleError), open(path, "rb") as file:
            if is_encrypted_file(file):
                return str(self._loader.get_text_file_contents(path))
        return ""

    def open_all(self) -> None:
        """Decrypt the values that Ansible has loaded and not needed. That takes milliseconds for each."""
        while self._unopened:
            with contextlib.suppress(AnsibleError):  # this run may lack its password
                self._loader._vault.decrypt(self._unopened.pop())

    def news(self) -> Iterator[bytes]:
        """Yield each plaintext that no earlier call has."""
        if (size := os.lseek(self._file, 0, os.SEEK_END)) == self._read:
            return
        whole, newline, _ = os.pread(self._file, size - self._read, self._read).rpartition(b"\n")
        self._read += len(whole + newline)
        for news in set(map(self._cipher.decrypt, whole.split())) - self._heard:
            self._heard.add(news)
            if news.startswith(_OPENED):
                yield news[1:]
            else:
                self._unopened.append(news[1:])
