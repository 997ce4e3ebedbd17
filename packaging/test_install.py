import re
import subprocess
import sys

from harness import ROOT


def test_an_installed_package_builds_the_example(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    run("cmake", "--install", ROOT / "build", "--prefix", tmp_path / "prefix")
    settings = [f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix", "-DCMAKE_CXX_COMPILER=g++"]
    run("cmake", "-GNinja", "-S", ROOT / "examples/embed", "-B", "build", *settings)
    run("cmake", "--build", "build")
    assert run("build/embed", ROOT / "examples/embed/shift.onnxtxt") == "1.5\n2.5\n"
    # What the manual's headers include is installed with them, and the rest is not.
    headers = tmp_path / "prefix/include/assay"
    installed = [path.relative_to(headers).as_posix() for path in headers.rglob("*.h")]
    named = re.findall(r"`((?:base|core|primitives)/[\w/]+\.h)`", (ROOT / "docs/adding-an-operator.md").read_text())
    assert len(named) > 8 and {f"reference_ops/{header}" for header in named} <= set(installed) and len(installed) < 50
    (tmp_path / "all.cpp").write_text("".join(f'#include "{header}"\n' for header in installed))
    run("g++", "-std=c++20", "-fsyntax-only", f"-I{headers}", f"-I{sys.prefix}/include", "all.cpp")
    assert run("prefix/bin/assay", "--version").startswith("assay ")
