"""Read which revision the master's states and pillar are at: in directories, gitfs and git_pillar."""

from __future__ import annotations

import base64
import contextlib
import glob
import hashlib
import os
import re
import subprocess
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import Any, Dict, Iterable, Iterator, List, Mapping, NamedTuple

import salt.utils.data
import salt.utils.stringutils

# The sources under this name are part of every environment.
EVERY = "__env__"

_NOISE = re.compile(r"\.(git|hg|svn)$|__pycache__$|.*\.pyc$|\..*\.sw.$|.*~$")
# A larger file counts by its size and time, and is not read.
_HASHED_BYTES = 1 << 20
_GIT_SECONDS = 10


class Source(NamedTuple):
    """A directory, or a branch of a remote."""

    commit: str
    dirty: bool
    digest: str
    moved: float  # when it last changed, or earlier


Sources = Dict[str, List[Source]]  # by environment


def digest(parts: Iterable[Any]) -> str:
    """Return a short hash of some values."""
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:12]


class Reader:
    """Reads both trees once. With the digests of an earlier reading, it opens no unchanged files."""

    def __init__(self, opts: Mapping[str, Any], known: Mapping[str, str]) -> None:
        self._opts, self._known = opts, known
        self.digests: dict[str, str] = {}

    def states(self) -> Sources:
        """Return nothing if some of the states come from where this cannot look."""
        backends = {str(name) for name in self._opts.get("fileserver_backend") or ["roots"]}
        if backends - {"roots", "git", "gitfs", "minion", "minionfs"}:
            return {}
        sources = self._roots("file_roots") if "roots" in backends else {}
        for url, options in _remotes(
            self._opts.get("gitfs_remotes") if backends & {"git", "gitfs"} else None
        ):
            refs = self._refs("gitfs", url, options)
            for env, ref in self._environments(refs, options).items():
                if ref in refs:
                    sources.setdefault(env, []).append(refs[ref])
        return sources

    def pillar(self) -> Sources:
        """Return the pillar's directories and git remotes. Other external pillars have no revision."""
        sources = self._roots("pillar_roots")
        external = [entry for entry in self._opts.get("ext_pillar") or [] if isinstance(entry, Mapping)]
        for name, options in (remote for entry in external for remote in _remotes(entry.get("git"))):
            refs = self._refs("git_pillar", name, options)
            branch = name.split()[0] if " " in name else str(self._opts.get("git_pillar_branch"))
            if branch == EVERY:
                base = options.get("base") or self._opts.get("git_pillar_base")
                for ref, source in refs.items():
                    sources.setdefault("base" if ref == base else ref, []).append(source)
            elif branch in refs:
                sources.setdefault(EVERY, []).append(refs[branch])
        return sources

    def _roots(self, setting: str) -> Sources:
        found: Sources = {}
        for env, roots in (self._opts.get(setting) or {}).items():
            for root in roots:
                for path in sorted(glob.glob(glob.escape(root).replace(EVERY, "*"))):
                    if source := self._directory(path):
                        found.setdefault(str(env), []).append(source)
        return found

    def _directory(self, root: str) -> Source | None:
        entries = sorted(_walk(root, frozenset()), key=lambda entry: entry[0])
        files = [(path, stat) for path, stat in entries if S_ISREG(stat.st_mode)]
        if not files:
            return None
        key = digest((path, stat.st_size, stat.st_ctime_ns, stat.st_ino) for path, stat in files)
        self.digests[key] = self._known.get(key) or digest(
            (os.path.relpath(path, root), _content(path, stat)) for path, stat in files
        )
        return Source(*_checkout(root), self.digests[key], max(stat.st_ctime for _, stat in entries))

    def _refs(self, role: str, remote: str, options: Mapping[str, Any]) -> dict[str, Source]:
        """Read the branches and tags that Salt has fetched. That needs neither git nor Salt's locks."""
        hashed = hashlib.new(self._opts["hash_type"], remote.encode()).digest()
        name = options.get("name") or base64.b64encode(hashed).decode().replace("/", "_")
        refs: dict[str, Source] = {}
        for clone in sorted(Path(self._opts["cachedir"], role, str(name)).glob("*/")):
            git = clone / ".git" if (clone / ".git").is_dir() else clone
            for path in [git / "packed-refs", *git.glob("refs/**/*")]:
                with contextlib.suppress(OSError):
                    text = path.read_text(errors="replace")
                    if path.name != "packed-refs":
                        text = f"{text.strip()} {path.relative_to(git).as_posix()}"
                    for commit, ref in re.findall(r"(?m)^(\w{40,}) refs/(?:remotes/origin|tags)/(.+)$", text):
                        refs[ref] = Source(commit, False, commit, path.stat().st_ctime)
        return {ref: refs[ref] for ref in sorted(refs) if not ref.endswith(".lock")}

    def _environments(self, refs: Iterable[str], options: Mapping[str, Any]) -> dict[str, str]:
        """Return the ref of each environment of a gitfs remote."""
        if "all_saltenvs" in options:
            return {EVERY: str(options["all_saltenvs"])}
        base = str(options.get("base") or self._opts.get("gitfs_base"))
        envs = {ref: ref for ref in refs if ref != base}
        for mapped in (self._opts.get("gitfs_saltenv"), options.get("saltenv")):
            for env, settings in _remotes(mapped):
                envs[env] = str(settings.get("ref", env))
        allowed = {kind: self._opts.get(f"gitfs_saltenv_{kind}") for kind in ("whitelist", "blacklist")}
        return {
            env: ref
            for env, ref in {**envs, "base": base}.items()
            if salt.utils.stringutils.check_whitelist_blacklist(env, **allowed)
        }


def _remotes(listed: Any) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield the names in one of Salt's lists, each with the options under it."""
    for entry in listed or []:
        named: Mapping[Any, Any] = entry if isinstance(entry, Mapping) else {entry: []}
        for name, options in named.items():
            yield str(name), salt.utils.data.repack_dictlist(options or [])


def _walk(path: str, above: frozenset[tuple[int, int]]) -> Iterator[tuple[str, os.stat_result]]:
    """Follow links, as Salt does, but not in circles."""
    with contextlib.suppress(OSError):  # Salt cannot serve that either
        stat = os.stat(path)
        yield path, stat
        if S_ISDIR(stat.st_mode) and (place := (stat.st_dev, stat.st_ino)) not in above:
            for name in os.listdir(path):
                if not _NOISE.match(name):
                    yield from _walk(os.path.join(path, name), above | {place})


def _content(path: str, stat: os.stat_result) -> object:
    if stat.st_size <= _HASHED_BYTES:
        with contextlib.suppress(OSError):
            return hashlib.sha256(Path(path).read_bytes()).digest()
    return stat.st_size, int(stat.st_mtime)


def _checkout(root: str) -> tuple[str, bool]:
    """Return the commit of a directory in a git checkout, and whether its files differ from that."""
    real = Path(root).resolve()
    top = next((path for path in (real, *real.parents) if (path / ".git").exists()), None)
    if top is None:
        return "", False
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "."]
    env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": os.environ.get("HOME", "/")}
    # A checkout's configuration can name programs to run. So root runs git as the checkout's owner,
    # and another user trusts no checkout but its own and root's.
    owner, user = (top / ".git").stat(), {}
    if owner.st_uid == 0:
        command[1:1] = ["-c", f"safe.directory={top}"]
    elif os.geteuid() == 0:
        user, env["HOME"] = {"user": owner.st_uid, "group": owner.st_gid, "extra_groups": []}, "/nonexistent"
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        printed = subprocess.run(  # type: ignore[call-overload]
            command, cwd=real, env=env, capture_output=True, timeout=_GIT_SECONDS, check=True, **user
        ).stdout.decode(errors="replace")
        if commit := re.search(r"(?m)^# branch\.oid (\w{40,})", printed):
            changed = [line for line in printed.splitlines() if not line.startswith("#")]
            return commit[1], not all(
                _NOISE.match(re.split("[ /]", line.rstrip("/"))[-1]) for line in changed
            )
    return "", False
