import subprocess

import pytest
from harness import assay


def test_every_command_has_an_example():
    for command in [
        "run",
        "test",
        "classify",
        "report",
        "triage",
        "generate",
        "diff",
        "reduce",
        "hunt",
        "ops",
        "manifest init",
    ]:
        assert f"Example:\n  assay {command}" in assay(*command.split(), "--help")


@pytest.mark.parametrize(
    ("line", "offered"), [("tri", "triage"), ("manifest ex", "explain"), ("test a --sh", "--shard")]
)
def test_bash_completion(line, offered):
    words = f"COMP_WORDS=(assay {line}); COMP_CWORD={len(line.split())}; _assay; echo ${{COMPREPLY[*]}}"
    assert subprocess.check_output(["bash", "-c", assay("completion", "bash") + words], text=True) == offered + "\n"
