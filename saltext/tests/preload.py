"""What warm.py does once for all of Salt's programs.

It imports Salt, and has it remember what it would otherwise work out for each job.
No answer changes, and the extension is left for each program to load.
"""

import contextlib
import functools
import importlib
import os

import salt.loader
import salt.utils.entrypoints
from cryptography.hazmat.primitives import serialization
from salt.loader.lazy import LazyLoader

MODULES = """
    salt.auth salt.cli.api salt.cli.batch salt.cli.call salt.cli.caller salt.cli.daemons salt.cli.run
    salt.cli.salt salt.client salt.client.netapi salt.cloud salt.key salt.master salt.minion
    salt.modules.cmdmod salt.modules.file salt.netapi salt.output salt.runner salt.scripts salt.state
    salt.transport.ipc salt.transport.tcp salt.transport.zeromq salt.utils.cloud salt.utils.dns
    salt.utils.yamlloader_old salt.wheel
    Cryptodome.PublicKey.RSA cryptography.hazmat.backends.openssl html.parser psutil
"""
for name in MODULES.split():
    with contextlib.suppress(ModuleNotFoundError):  # the lines of Salt differ
        importlib.import_module(name)

# Salt reads every installed package's entry points again after half a second.
salt.utils.entrypoints.iter_entry_points = functools.cache(salt.utils.entrypoints.iter_entry_points)

# Salt loads its own keys over and over, and each time has their primes tested.
serialization.load_pem_private_key = functools.partial(
    serialization.load_pem_private_key, unsafe_skip_rsa_key_validation=True
)

# Salt 3008 counts all of its options to tell whether it has any.
with contextlib.suppress(ModuleNotFoundError):
    from salt.utils.optsdict import OptsDict

    OptsDict.__bool__ = lambda opts: "cachedir" in opts or len(opts) > 0

list_files, listings = LazyLoader._refresh_file_mapping, {}


def list_files_once(loader):
    """Each job makes a dozen loaders, and each of those lists its hundreds of files twice."""
    directories = [(path, os.stat(path).st_mtime_ns) for path in loader.module_dirs if os.path.isdir(path)]
    key = (*directories, *loader.static_modules, frozenset(loader.disabled))
    if key not in listings:
        list_files(loader)
        listings[key] = dict(loader.file_mapping), dict(loader.suffix_map)
    loader.file_mapping, loader.suffix_map = map(dict, listings[key])


LazyLoader._refresh_file_mapping = list_files_once
for kind in ("modules", "output", "pillar", "renderers", "returners", "runners", "states", "utils"):
    options = {"optimization_order": [0, 1, 2], "cython_enable": False, "enable_zip_modules": False}
    LazyLoader(salt.loader._module_dirs({}, kind), options, tag=kind)
