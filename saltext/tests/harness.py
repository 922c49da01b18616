"""Real ledgers on loopback, and Salt's returners loaded as a master does."""

import base64
import contextlib
import copy
import datetime
import itertools
import json
import os
import random
import re
import secrets
import signal
import socket
import subprocess
import sys
import time
import types
from pathlib import Path

import salt.config
import salt.loader
import salt.utils.job
import yaml
import zstandard
from salt.exceptions import CommandExecutionError

from saltext.ledger import credentials, private, settings
from saltext.ledger.client import Client
from saltext.ledger.spool import Spool

TESTS = Path(__file__).parent
MINIONS = ["büro pc*1", "db-01", "web01.example.com"]
# Settings that spare Salt work which no test is about.
THRIFT = {
    "enable_fqdns_grains": False,
    "metadata_server_grains": False,
    "enable_gpu_grains": False,
    "grains_cache": True,
    "grains_cache_expiration": 86400,
    "lazy_loader_strict_matching": True,  # or a function that is missing has every module loaded
}


def until(condition, what, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def is_free(port):
    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True


def listens(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


_reservations = []


def reserve(port):
    """Keep the other test processes off a port, also while its server is down, by holding it for UDP."""
    claim = socket.socket(type=socket.SOCK_DGRAM)
    _reservations.append(claim)
    with contextlib.suppress(OSError):
        claim.bind(("127.0.0.1", port))
        return is_free(port)


def free_ports(count):
    """Pick them below those that the system hands out by itself, which could take one first."""
    return list(itertools.islice(filter(reserve, random.sample(range(20_000, 32_000), 100)), count))


def unmark(value):
    """Resolve the markers with which JSON holds what it otherwise cannot."""
    if isinstance(value, list):
        return [unmark(item) for item in value]
    if not isinstance(value, dict):
        return value
    markers = {
        "$bytes": base64.b64decode,
        "$float": float,
        "$datetime": datetime.datetime.fromisoformat,
        "$tuple": lambda items: tuple(unmark(items)),
        "$map": lambda pairs: dict(unmark(pairs)),
    }
    if len(value) == 1 and (key := next(iter(value))) in markers:
        return markers[key](value[key])
    return {key: unmark(item) for key, item in value.items()}


class Ledger:
    """A `ledger serve` process."""

    def __init__(self, root):
        self.binary = os.environ["LEDGER_BIN"]  # `make test` builds it
        self.data, self.log = root / "data", root / "ledger.log"
        self.url = f"unix://{self.data}/ledger.sock"
        # No test but those of the time-out may depend on how busy the machine is.
        self.settings = {"ledger.url": self.url, "ledger.timeout": 60}
        self.process = None

    def start(self, *flags):
        with self.log.open("a") as log:
            before = log.tell()
            command = [self.binary, "serve", "--data", self.data, "--listen", "127.0.0.1:0", *flags]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        self.tcp = until(lambda: re.search(r"url=(\S+)", self.log.read_text()[before:]), "the ledger")[1]
        self.token = (self.data / "admin.token").read_text()
        return self

    def link(self):
        """Return the link that signs in to the page."""
        return until(lambda: re.findall(r"once\): (\S+)", self.log.read_text()), "the link")[-1]

    @contextlib.contextmanager
    def hung(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    @contextlib.contextmanager
    def stopped(self, *flags):
        self.stop()
        try:
            yield
        finally:
            self.start(*flags)

    @contextlib.contextmanager
    def killed(self):
        self.process.kill()
        self.process.wait()
        try:
            yield
        finally:
            self.start()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log.read_text()

    def run(self, *args, **kwargs):
        command = [self.binary, "--server", self.url, *map(str, args)]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, **kwargs)

    def json(self, *args, code=0):
        done = self.run("--json", *args)
        assert done.returncode == code, done.stderr
        return json.loads(done.stdout)

    def events(self, *args):
        return [
            json.loads(line) for line in self.run("--json", "replay", *args, check=True).stdout.splitlines()
        ]

    def metrics(self):
        with socket.create_connection(("127.0.0.1", int(self.tcp.rpartition(":")[2]))) as conn:
            conn.sendall(
                f"GET /metrics HTTP/1.0\r\nAuthorization: Bearer {self.token.strip()}\r\n\r\n".encode()
            )
            return conn.makefile().read()

    def jids_issued(self):
        return int(re.search(r"^ledger_jids_issued_total (\d+)", self.metrics(), re.MULTILINE)[1])

    def requests(self):
        """Count the API requests answered so far."""
        text = self.metrics()
        return sum(map(int, re.findall(r'duration_seconds_count\{.*route="\w+ /v1.*\} (\d+)', text)))


def returners(root, ledger, /, **options):
    """Load the returners as a master does. Loaders of one name would share their settings."""
    opts = master_opts(root, ledger, **options)
    return salt.loader.returners(opts, {}, loaded_base_name=f"salt.loaded{secrets.token_hex(4)}")


def spool_of(opts):
    return Spool(settings.read(opts))


def drained(opts):
    until(lambda: not spool_of(opts).has_backlog(), "the spool to drain")


@contextlib.contextmanager
def drain_held(opts):
    """Hold the turn to drain, from another process: the lock does not part threads."""
    directory = Path(settings.read(opts).spool_dir)
    directory.mkdir(mode=0o700, exist_ok=True)
    hold = "import fcntl, sys; f = open(sys.argv[1], 'a'); fcntl.lockf(f, fcntl.LOCK_EX); print(); input()"
    command = [sys.executable, "-uc", hold, directory / "drain.lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline()
            yield
        finally:
            holder.communicate(b"\n")


@contextlib.contextmanager
def outage_with_a_full_spool(ledger, opts, hold_drain=False):
    """Kill the ledger, and have the spool count itself as full until its next drain."""
    drained(opts)
    config = settings.read(opts)
    # The turn is taken first: a drain that has it when the outage begins keeps it to the end.
    with drain_held(opts) if hold_drain else contextlib.nullcontext(), ledger.killed():
        Path(config.spool_dir, "records").mkdir(mode=0o700, parents=True)
        private.Tally(os.path.join(config.spool_dir, "used")).set(config.spool_max_bytes)
        yield
    drained(opts)


def drain_some(opts, entries):
    spool = spool_of(opts)
    for entry in entries:
        Client(settings.read(opts)).append_patiently(spool.read(entry))
        spool.remove(entry)


def files(directory):
    return {
        str(path.relative_to(directory)): path.read_bytes()
        for path in Path(directory).rglob("*")
        if path.is_file()
    }


def stored(directory):
    """Read each file, followed by the content of every zstd frame in it."""

    def frames(content):
        for magic in re.finditer(re.escape(zstandard.FRAME_HEADER), content):
            with contextlib.suppress(zstandard.ZstdError):  # the four bytes may be chance
                yield zstandard.ZstdDecompressor().decompressobj().decompress(content[magic.start() :])

    return {name: b"".join([content, *frames(content)]) for name, content in files(directory).items()}


def master_opts(root, ledger, /, **options):
    """Configure a master under root, with MINIONS as its accepted keys."""
    config = {"root_dir": str(root), "job_cache_store_endtime": True, **ledger.settings, **options}
    root.mkdir(exist_ok=True)
    (root / "master").write_text(yaml.safe_dump(config))
    opts = salt.config.master_config(str(root / "master"))
    Path(opts["cachedir"], "proc").mkdir(parents=True, exist_ok=True)  # as a master would
    keys = Path(opts["pki_dir"], "minions")
    keys.mkdir(parents=True, exist_ok=True)
    for minion in MINIONS:
        (keys / minion).touch()
    return opts


def recorded_calls():
    lines = (TESTS / "testdata/calls.jsonl").read_text().splitlines()
    return [unmark(json.loads(line)) for line in lines]


def masked(text):
    """Mask the one secret among the recorded arguments, as the ledger does."""
    return text.replace("'db_password': 'example-only'", "'db_password': '[redacted]'")


def without_copy(data):
    """Return a load or a return as the ledger stores it, if it is a runner's answer about other jobs."""
    envelope = data.get("return")
    if isinstance(envelope, dict) and re.match(r"runner\.jobs\.(l|print)", str(envelope.get("fun"))):
        answer = envelope["return"]
        if answer and not isinstance(answer, str):  # a text is an error
            return {**data, "return": {**envelope, "return": "[redacted]"}}
    return data


def store_job(caches, load):
    """Take a return as a master's worker does."""
    master = types.SimpleNamespace(returners=caches)
    salt.utils.job.store_job(caches.opts, copy.deepcopy(load), mminion=master)


def compare_with_local_cache(caches):
    """Check that the ledger answers for each job of the local_cache as that does. Return how many it has."""
    paths = list(Path(caches.opts["cachedir"], "jobs").glob("*/*/jid"))
    for jid in (path.read_text() for path in paths):
        for read in ("get_load", "get_jid", "get_endtime"):
            try:
                theirs = caches[f"local_cache.{read}"](jid)
            except CommandExecutionError:  # it cannot read back a load that has no target
                continue
            ours = caches[f"ledger.{read}"](jid)
            if read == "get_load":
                theirs = without_copy(credentials.drop_blanks(theirs))
                # The ledger has no result of a nocache job, not even in its load.
                if ours and "return" not in ours:
                    theirs.pop("return", None)
            if read == "get_jid":
                # Whether Salt gets such a copy back depends on how the job came in.
                ours, theirs = (
                    {m: sorted(without_copy(r).items()) for m, r in sorted(each.items())}
                    for each in (ours, theirs)
                )
            assert repr(ours) == masked(repr(theirs)), (read, jid)  # repr takes NaN as equal to itself
    return len(paths)
