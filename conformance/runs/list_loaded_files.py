"""Prints the modules and shared libraries that a Python backend is made of, a line each.

It is started as `python -c SOURCE MODULE`, where MODULE is a name or a file.
"""

from __future__ import annotations

import importlib
import os
import sys
from pathlib import Path


def files_of(name: str) -> set[str]:
    if name.endswith(".py"):
        folder, name = os.path.split(os.path.abspath(name.removesuffix(".py")))
        sys.path.insert(0, folder)
    importlib.import_module(name)
    files = {str(getattr(module, "__file__", "")) for module in list(sys.modules.values())}
    # A package may load the rest of itself only when it gets a model.
    for folder in getattr(sys.modules[name.partition(".")[0]], "__path__", []):
        files.update(str(file) for pattern in ("*.py", "*.so*") for file in Path(folder).rglob(pattern))
    mappings = [line.split(maxsplit=5) for line in Path("/proc/self/maps").read_text().splitlines()]
    return files | {fields[5] for fields in mappings if len(fields) == 6 and "x" in fields[1]}


if __name__ == "__main__":
    print("", *sorted(files_of(sys.argv[1])), sep="\n", flush=True)
    os._exit(0)  # a thread of the backend must not hold us up
