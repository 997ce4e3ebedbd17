import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import ASSAY, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "guide", [page for page in PAGES if page.name.startswith("guide-")], ids=lambda page: page.stem
)
def test_a_guides_commands_work_word_for_word(tmp_path, guide):
    commands = re.findall(r"```sh\n(.*?)```", guide.read_text(), flags=re.DOTALL)
    assert commands
    path = f"{Path(ASSAY).parent}:{os.environ['PATH']}"
    subprocess.run(["bash", "-euc", "".join(commands)], cwd=tmp_path, env={**os.environ, "PATH": path}, check=True)


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)# ]+\.\w+)[)#]", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
