import subprocess

from harness import ROOT


def test_an_installed_package_builds_the_example(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    run("cmake", "--install", ROOT / "build", "--prefix", tmp_path / "prefix")
    settings = [f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix", "-DCMAKE_CXX_COMPILER=g++"]
    run("cmake", "-GNinja", "-S", ROOT / "examples/embed", "-B", "build", *settings)
    run("cmake", "--build", "build")
    assert run("build/embed", ROOT / "examples/embed/shift.onnxtxt") == "1.5\n2.5\n"
    assert run("prefix/bin/assay", "--version").startswith("assay ")
