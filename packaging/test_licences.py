import email
import importlib
import json

import pytest
from harness import ROOT


@pytest.fixture
def licences(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "packaging")
    return importlib.import_module("licences")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def prefix(tmp_path, licences):
    def install(name, cached, files=(), licence="MIT"):
        record = {"name": name, "version": "1.2", "license": licence, "files": files}
        write(tmp_path / f"env/conda-meta/{name}.json", json.dumps(record | {"link": {"source": f"{tmp_path}/{name}"}}))
        for path in [tmp_path / name / "info/licenses" / text for text in cached] + [
            tmp_path / "env" / f for f in files
        ]:
            write(path, f"{name}: {path.name}")

    for name in licences.COMPILED_IN:
        install(name, ["LICENSE"])
    install("zip", ["LICENSE", "vendored/LICENSE"], ["lib/libzip.so"])
    install("libgcc", [], ["lib/libgcc_s.so", "share/licenses/gcc/EXCEPTION"], "GPL-3.0-only WITH GCC-exception-3.1")
    install("ld_impl_linux-64", ["COPYING3"])
    install("bare", [], ["lib/libbare.so"])
    write(tmp_path / "wheel/a-1.dist-info/METADATA", "Name: a\nLicense-File: LICENSE\n\nAbout\n\nit\n")
    return tmp_path / "env"


def test_each_bundled_library_brings_its_texts(tmp_path, licences, prefix):
    licences.add_licences(tmp_path / "wheel", prefix, [prefix / "lib/libzip.so", prefix / "lib/libgcc_s.so"])
    information = tmp_path / "wheel/a-1.dist-info"
    metadata = email.message_from_string((information / "METADATA").read_text())
    texts = ["README", "zip/LICENSE", "zip/vendored/LICENSE", "libgcc/EXCEPTION", "libgcc/COPYING3"]
    texts += [f"{name}/LICENSE" for name in licences.COMPILED_IN]
    assert set(metadata.get_all("License-File")) == {"LICENSE", *(f"bundled/{text}" for text in texts)}
    assert metadata.get_payload() == "About\n\nit\n"
    assert all((information / "licenses/bundled" / text).is_file() for text in texts)
    assert "zip 1.2: MIT" in (information / "licenses/bundled/README").read_text()


@pytest.mark.parametrize(("library", "cause"), [("libbare.so", "licence of bare"), ("libstray.so", "No package owns")])
def test_a_library_without_a_licence_stops_the_packaging(tmp_path, licences, prefix, library, cause):
    with pytest.raises(SystemExit, match=cause):
        licences.add_licences(tmp_path / "wheel", prefix, [prefix / "lib" / library])
