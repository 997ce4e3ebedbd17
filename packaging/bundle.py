"""Copies into an unpacked wheel the libraries that it needs from the build's environment, and their licences.

Usage: bundle.py WHEEL PREFIX

auditwheel will not do: it leaves out libstdc++, and ours is newer than most systems'.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from elftools.elf.elffile import ELFFile
from licences import add_licences

WEAK, UNIQUE = 2, 10


def needed_from(binary: Path, prefix: Path) -> dict[str, Path]:
    listing = subprocess.check_output(["ldd", binary], text=True)
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/.*) \(0x", listing)}
    return {name: path for name, path in found.items() if path.is_relative_to(prefix)}


def weaken_unique_symbols(binary: Path) -> None:
    """The loader shares these across a process, which would tie our libstdc++ to the one that numpy has loaded."""
    with binary.open("r+b") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
        entries = bytearray(table.data())
        for info in range(4, len(entries), table["sh_entsize"]):
            if entries[info] >> 4 == UNIQUE:
                entries[info] = WEAK << 4 | entries[info] & 0xF
        file.seek(table["sh_offset"])
        file.write(entries)


def main(wheel: Path, prefix: Path) -> None:
    package = wheel / "onnx_assay"
    modules = list(package.glob("_native*.so"))
    ours = [*modules, package / "bin/assay"]
    libraries = {name: path for binary in ours for name, path in needed_from(binary, prefix).items()}
    add_licences(wheel, prefix, libraries.values())
    # New names, so that neither these nor another package's copies can stand in for the other.
    renamed = {name: name.replace(".so", "-assay.so", 1) for name in libraries}
    folder = package / "libs"
    folder.mkdir()
    copies = [Path(shutil.copy(path, folder / renamed[name])) for name, path in libraries.items()]
    replacements = [word for pair in renamed.items() for word in ("--replace-needed", *pair)]
    for binary in ours + copies:
        weaken_unique_symbols(binary)
        search_path = f"$ORIGIN/{os.path.relpath(folder, binary.parent)}"
        for edit in replacements, ["--force-rpath", "--set-rpath", search_path]:
            subprocess.run(["patchelf", *edit, binary], check=True)
        if binary in copies:
            subprocess.run(["patchelf", "--set-soname", binary.name, binary], check=True)
    # At exit, Python ends a daemon thread with the system's unwinder, and our copy would abort if it met that one's
    # state. So the system's comes first. Ours remains for the arithmetic helpers that an old system lacks.
    for module in modules:
        subprocess.run(["patchelf", "--add-needed", "libgcc_s.so.1", module], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
