"""Puts into an unpacked wheel the licence texts of the conda packages whose code it holds."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

# Their headers are compiled into our own binaries.
COMPILED_IN = ("cli11", "nanobind", "nlohmann_json", "tomlplusplus")
# Texts that a package's licence folder only refers to. pugixml's ends its header.
ELSEWHERE = ("share/licenses/", "include/pugixml.hpp", "share/doc/libjpeg-turbo/README.ijg")
INTRODUCTION = """This wheel holds code of the packages below, as conda-forge builds them.
It is based in part on the work of the Independent JPEG Group.
"""


@dataclass
class Package:
    name: str
    version: str
    licence: str
    files: list[str]  # within the environment
    cached: Path  # where the package manager unpacked it


def installed_packages(prefix: Path) -> dict[str, Package]:
    records = [json.loads(path.read_text()) for path in (prefix / "conda-meta").glob("*.json")]
    return {
        r["name"]: Package(r["name"], r["version"], r.get("license", ""), r["files"], Path(r["link"]["source"]))
        for r in records
    }


def texts_of(package: Package, packages: dict[str, Package], prefix: Path) -> dict[Path, Path]:
    """Each text's file, by the name that it gets in the wheel."""
    folder = package.cached / "info/licenses"
    texts = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    texts |= {Path(Path(file).name): prefix / file for file in package.files if file.startswith(ELSEWHERE)}
    if "GCC-exception" in package.licence:
        # GCC's packages hold only the exception. The licence itself comes with the linker.
        linker = next(other for name, other in packages.items() if name.startswith("ld_impl_"))
        texts[Path("COPYING3")] = linker.cached / "info/licenses/COPYING3"
    if not texts or not all(path.is_file() for path in texts.values()):
        raise SystemExit(
            f"The licence of {package.name} is not in {package.cached}. "
            f"If the package cache has been cleaned, remove {prefix} so that it is fetched again."
        )
    return texts


def add_licences(wheel: Path, prefix: Path, libraries: Iterable[Path]) -> None:
    packages = installed_packages(prefix)
    owners = {prefix / file: package.name for package in packages.values() for file in package.files}
    names = set(COMPILED_IN)
    for library in libraries:
        if library not in owners:
            raise SystemExit(f"No package owns {library}, so its licence is unknown.")
        names.add(owners[library])

    (information,) = wheel.glob("*.dist-info")
    folder = information / "licenses/bundled"
    for name in names:
        for target, source in texts_of(packages[name], packages, prefix).items():
            (folder / name / target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / name / target)
    rows = "".join(f"{name} {packages[name].version}: {packages[name].licence}\n" for name in sorted(names))
    (folder / "README").write_text(f"{INTRODUCTION}\n{rows}")

    # The fields end at the first empty line.
    fields, gap, description = (information / "METADATA").read_text(encoding="utf-8").partition("\n\n")
    files = sorted(path.relative_to(folder.parent) for path in folder.rglob("*") if path.is_file())
    fields = fields.rstrip("\n") + "".join(f"\nLicense-File: {file}" for file in files)
    (information / "METADATA").write_text(fields + (gap or "\n") + description, encoding="utf-8")
