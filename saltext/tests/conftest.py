import shutil
import signal
import tempfile
from pathlib import Path

import pytest
import salt._logging

import harness

# Salt would hold log records back, and write them when pytest has closed the stream.
salt._logging.shutdown_temp_handler()
# A shell has its background jobs ignore Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def ledger(tmp_path):
    server = harness.Ledger(tmp_path).start()
    yield server
    server.stop()


@pytest.fixture
def caches(tmp_path, ledger):
    return harness.returners(tmp_path / "salt", ledger)


@pytest.fixture(scope="module")
def short_root():
    """A directory whose path leaves room for Salt's sockets."""
    root = Path(tempfile.mkdtemp(prefix="salt"))
    yield root
    shutil.rmtree(root, ignore_errors=True)


@pytest.fixture(scope="module")
def shared_ledger(short_root):
    server = harness.Ledger(short_root).start()
    yield server
    server.stop()
