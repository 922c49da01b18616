"""salt-master, with a shared lock on the file STORING_LOCK while it stores a return.

Salt puts a return on the bus before it gives it to the job cache, so a command
can end before its job is stored. The lock lets a test wait for that.
"""

import fcntl
import os

import salt.scripts
import salt.utils.job

store_job = salt.utils.job.store_job


def store_job_under_lock(*args, **kwargs):
    with open(os.environ["STORING_LOCK"], "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        try:
            return store_job(*args, **kwargs)
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)  # a forked child would keep it past the close


salt.utils.job.store_job = store_job_under_lock

if __name__ == "__main__":
    salt.scripts.salt_master()
