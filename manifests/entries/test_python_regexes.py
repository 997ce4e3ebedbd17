"""A list's regexes against Python's own `re`."""

import json
import random
import re
import warnings

from harness import assay

ATOMS = ["a", "b", "_", "1", "é", ".", r"\d", r"\w", r"\W", "[ab]", "[^a]", "[]a]", "[a-b_]", "[:a:]", "[[:digit:]]"]
ATOMS += [r"\x61", r"\u0062", "{", "{}", "{ 1}", r"\.", "[{,1}]", r"\{,1}"]
REPEATS = ["", "", "", "", "?", "*", "+", "*?", "++", "{2}", "{,1}", "{,}", "{1,}", "{01,2}", "{,2}?", "{0}", "{1,0 }"]
GROUPS = ["({})", "(?:{})", "(?={})", "(?!{})", "(?>{})", "(?i:A{})", r"(?P<n>{})(?P=n)", r"({})\1"]
PLACES = ["^", "$", r"\A", r"\Z", r"\b", r"\B", "(?<=a)", "(?<!_)", "(?#[)", "_cpu", "test_"]


def draw(rng, depth=2):
    parts = []
    for _ in range(rng.randint(1, 3)):
        kind = rng.random()
        if kind < 0.25 and depth:
            parts.append(rng.choice(GROUPS).format(draw(rng, depth - 1)) + rng.choice(["", "", "?", "{,1}"]))
        else:
            parts.append(rng.choice(PLACES) if kind > 0.8 else rng.choice(ATOMS) + rng.choice(REPEATS))
    return ("|" if rng.random() < 0.1 else "").join(parts)


def compiled(pattern):
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(pattern)
    except re.error:
        return None


def test_seeded_patterns_match_the_names_that_they_match_in_python(tmp_path):
    rng = random.Random(1)
    names = sorted({"test_" + "".join(rng.choices("aabb_1é{}:] ", k=rng.randint(0, 5))) + "a" for _ in range(150)})
    patterns = [r".*test_[bB]a(?!.*1).*", *(rng.choice(["", "^test_"]) + draw(rng) for _ in range(2000))]
    regexes = [regex for regex in map(compiled, patterns) if regex]
    (tmp_path / "list.py").write_text("".join(f"runner.exclude(r'{regex.pattern}')\n" for regex in regexes))
    cases = "".join(f'<testcase name="{name}"><failure/></testcase>' for name in names)
    (tmp_path / "junit.xml").write_text(f"<testsuite>{cases}</testsuite>")
    assay("triage", tmp_path / "list.py", "--results", tmp_path / "junit.xml", "--out", tmp_path / "out", status=1)

    triage = json.loads((tmp_path / "out/triage.json").read_text())
    assert triage["problems"] == []
    expected = [(regex.pattern, [name for name in names if regex.search(name + "_cpu")]) for regex in regexes]
    assert sum(0 < len(matches) < len(names) for _, matches in expected) > 400
    found = [(entry["text"], sorted(entry["matches"])) for entry in triage["entries"]]
    assert [ours[0] for ours, pythons in zip(found, expected, strict=True) if ours != pythons] == []
