"""Print signatures.txt: the parameters of Salt's functions whose names may tell of a secret.

    python3 signatures.py DIRECTORY... > signatures.txt

Each directory is the package of Salt or of an extension. The list is generous, since
the rule for keys decides which names count.
"""

from __future__ import annotations

import ast
import re
import sys
from pathlib import Path
from typing import Iterator

CANDIDATE = re.compile(r"pass|pwd?$|secret|token|credential|(api|private|priv|auth|access)_?key|psk", re.I)
PREFIXES = {"modules": "", "runners": "runner.", "wheel": "wheel."}


def constants(tree: ast.Module) -> dict[str, object]:
    """Return what a module assigns to __virtualname__ and __func_alias__."""
    found = {}
    for node in tree.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in (
            "__virtualname__",
            "__func_alias__",
        ):
            found[ast.unparse(node.targets[0])] = ast.literal_eval(node.value)
    return found


def parameters(path: Path) -> Iterator[tuple[str, str]]:
    """Yield a function's name and "position:name" for each candidate in one file."""
    tree = ast.parse(path.read_text())
    named = constants(tree)
    module, aliases = (
        named.get("__virtualname__", re.sub(r"_?mod$", "", path.stem)),
        named.get("__func_alias__"),
    )
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            name = aliases.get(node.name, node.name) if isinstance(aliases, dict) else node.name
            for position, parameter in enumerate(node.args.args):
                if CANDIDATE.search(parameter.arg):
                    yield f"{module}.{name}", f"{position}:{parameter.arg}"


def main() -> None:
    """Print a line for each function."""
    functions: dict[str, set[str]] = {}
    for package in sys.argv[1:]:
        for directory, prefix in PREFIXES.items():
            for path in Path(package, directory).glob("*.py"):
                for function, parameter in parameters(path):
                    functions.setdefault(prefix + function, set()).add(parameter)
    for function, found in sorted(functions.items()):
        print(function, *sorted(found))


if __name__ == "__main__":
    main()
