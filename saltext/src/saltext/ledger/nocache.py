"""The jobs whose results must not be kept, as this host knows them.

The ledger has its own marks, but a result must stay out of the spool as well,
and may overtake a mark that waits there.
"""

from __future__ import annotations

import os
from typing import Any, Mapping

import salt.utils.jid

from saltext.ledger import private
from saltext.ledger.notices import notice
from saltext.ledger.settings import Settings

_KEEP = 7 * 86400


def _directory(settings: Settings) -> str:
    return os.path.join(settings.spool_dir, "nocache")


def mark(settings: Settings, jid: Any) -> None:
    """Remember a job."""
    try:
        private.claim_directory(settings.spool_dir)
        private.make_directory(_directory(settings))
        private.touch(os.path.join(_directory(settings), private.job_key(jid)))
    except OSError as exc:
        notice("nocache", "Cannot note that job %s is nocache (%s): check ledger.spool_dir", jid, exc)


def is_marked(settings: Settings, opts: Mapping[str, Any], jid: Any) -> bool:
    """Return whether a job is marked, here or by a local_cache: Salt's bus does not tell."""
    if os.path.exists(os.path.join(_directory(settings), private.job_key(jid))):
        return True
    if opts.get("master_job_cache") == "ledger" or not isinstance(jid, str):
        return False
    jobs = os.path.join(opts["cachedir"], "jobs")
    return os.path.exists(os.path.join(salt.utils.jid.jid_dir(jid, jobs, opts["hash_type"]), "nocache"))


def forget_old(settings: Settings) -> None:
    """Drop the marks of jobs that have long ended."""
    private.expire(_directory(settings), _KEEP)
