"""Print as JSON how a Salt master is set up. `ledger doctor` runs this in Salt's own Python.

The arguments are the ledger's version, and the master's configuration directory or "".
"""

from __future__ import annotations

import contextlib
import glob
import importlib.metadata
import json
import os
import re
import sys
from typing import Any

import salt.config
import salt.syspaths
import salt.utils.verify
import salt.version


def _roles(opts: dict[str, Any]) -> list[str]:
    """Return the settings that send jobs to the ledger."""
    roles = []
    for key in ("master_job_cache", "ext_job_cache", "event_return"):
        value = opts.get(key) or []
        names = value if isinstance(value, list) else [value]
        if "multi_returner" in names:
            names = [*names, *(opts.get("multi_returner") or [])]
        if "ledger" in names:
            roles.append(key)
    return roles


def _files_with(opts: dict[str, Any], pattern: bytes) -> list[str]:
    """Return the configuration files that match, in the order in which Salt reads them."""
    included = os.path.join(os.path.dirname(opts["conf_file"]), opts["default_include"])
    files = []
    for path in [opts["conf_file"], *sorted(glob.glob(included))]:
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if re.search(pattern, file.read(), re.MULTILINE):
                files.append(path)
    return files


def _changed_since_start(opts: dict[str, Any], extension: list[str]) -> list[str]:
    """Return the files about the ledger that are newer than the master's pid file."""
    files = extension + _files_with(opts, b"ledger")
    with contextlib.suppress(OSError):
        started = os.path.getmtime(opts["pidfile"])
        return [path for path in files if os.path.getmtime(path) > started]
    return []


def _is_running(pidfile: str) -> bool:
    try:
        with open(pidfile, "rb") as file:
            os.kill(int(file.read()), 0)
    except (OSError, ValueError) as exc:
        return isinstance(exc, PermissionError)
    return True


def _probe(version: str, directory: str) -> dict[str, Any]:
    directory = directory or os.environ.get("SALT_CONFIG_DIR") or salt.syspaths.CONFIG_DIR
    opts = salt.config.master_config(os.path.join(directory, "master"), exit_on_config_errors=True)
    found: dict[str, Any] = {"salt": str(salt.version.__version__), "directory": directory}
    installed = []
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        extension = importlib.metadata.distribution("saltext-ledger")
        found["extension"] = extension.version
        installed = [str(extension.locate_file("saltext/ledger/__init__.py"))]
    found.update(
        roles=_roles(opts),
        changed=_changed_since_start(opts, installed),
        user=opts["user"],
        cache_file="".join(_files_with(opts, b"^master_job_cache:")[-1:]),
        stale_pidfile="" if _is_running(opts["pidfile"]) else opts["pidfile"],
        results=bool(opts["job_cache"]) or _roles(opts) != ["master_job_cache"],
    )
    # This becomes the master's user as the master does. That user must be able to import the extension.
    if found.get("extension") == version and salt.utils.verify.check_user(opts["user"]):
        found["master"] = importlib.import_module("saltext.ledger.doctor").examine(opts)
    return found


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        answer = _probe(*sys.argv[1:])
    json.dump(answer, sys.stdout)
