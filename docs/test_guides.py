import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import ASSAY, ROOT

import onnx_assay

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "guide", [page for page in PAGES if page.name.startswith("guide-")], ids=lambda page: page.stem
)
def test_a_guides_commands_work_word_for_word(tmp_path, guide):
    commands = re.findall(r"```sh\n(.*?)```", guide.read_text(), flags=re.DOTALL)
    assert commands
    path = f"{Path(ASSAY).parent}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "PYTHONPATH": str(Path(onnx_assay.__file__).parents[1])}
    subprocess.run(["bash", "-euc", "".join(commands)], cwd=tmp_path, env=environment, check=True)


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose)}


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links_lead_somewhere():
    pages = [*PAGES, ROOT / "CHANGELOG.md"]
    links = [
        (page, link) for page in pages for link in re.findall(r"\]\((?!http)([^) ]*[.#][^) ]+)\)", page.read_text())
    ]
    assert links
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


def flags_of(*command):
    """Those of its subcommands too."""
    usage = subprocess.run([ASSAY, *command, "--help"], capture_output=True, text=True, check=True).stdout
    subcommands = re.findall(r"(?m)^  ([a-z]+)  ", usage.partition("SUBCOMMANDS:")[2])
    return flags_in(usage).union(*(flags_of(*command, name) for name in subcommands))


def test_the_manual_has_every_flag_and_no_other():
    manual = "\n".join(page.read_text() for page in PAGES)
    flags = flags_of() - {"--version"}
    assert len(flags) > 50
    assert flags - flags_in(manual) == set()
    command_lines = re.findall(r"(?<![\w:/-])assay [a-z][^`'\n]*", manual)
    assert flags_in(" ".join(command_lines)) - flags == set()
