import re

from harness import ROOT


def test_the_examples_print_what_the_manual_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/embedding.md").read_text()
    examples = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", page, flags=re.DOTALL)
    assert len(examples) == 2
    names = {}
    for code, output in examples:
        exec(code, names)
        assert capsys.readouterr().out == output
