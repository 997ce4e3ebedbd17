import html
import json
import re
import shutil
import subprocess

import pytest
from harness import ASSAY, assay, refusal, results_in, write_neg_case

ATTACK = "<script>document.title = 'owned'</script><img src=x onerror=\"document.title = 'owned'\">{{ data }}"
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
needs_browser = pytest.mark.skipif(BROWSER is None, reason="Chromium is not installed")


def rendered(page, probe=""):
    """The document once its script has run, and then `probe`, less those scripts."""
    copy = page.with_name("probed.html")
    copy.write_text(page.read_text().replace("</body>", f"<script>{probe}</script></body>"))
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = [BROWSER, *flags, f"--user-data-dir={page.parent}/profile", copy.as_uri()]
    document = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return re.sub(r"<script.*?</script>", "", document, flags=re.DOTALL)


def write_results(path, cases, **header):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"format": 1, "backend": "mine", "suite": "s", "cases": cases, **header}))
    return path


def test_four_shards_merged_equal_one_run(tmp_path):
    for i in range(11):
        write_neg_case(tmp_path / f"suite/case_{i}", i % 3)
    assay("test", tmp_path / "suite", "--out", tmp_path / "whole", status=1)
    shards = [tmp_path / f"shards/{i}" for i in range(1, 5)]
    for i, shard in enumerate(shards, 1):
        subprocess.run([ASSAY, "test", tmp_path / "suite", "--shard", f"{i}/4", "--out", shard], capture_output=True)
    assay("report", *shards, "--out", tmp_path / "merged", status=1)

    def timeless(folder):
        results = results_in(folder)
        return results | {"started": 0, "seconds": 0, "cases": [case | {"seconds": 0} for case in results["cases"]]}

    assert timeless(tmp_path / "merged") == timeless(tmp_path / "whole")
    assert "shard 2/4" in refusal("report", shards[0], *shards[2:], "--out", tmp_path / "merged")
    assert not results_in(tmp_path / "merged")["complete"]
    assert "appears twice" in refusal("report", tmp_path / "shards", shards[0], "--out", tmp_path / "merged")


GOOD, BAD = [{"name": "a", "outcome": "pass"}], [{"name": "b", "outcome": "crash"}]


def test_a_test_that_vanished_from_any_shard_fails_the_whole(tmp_path):
    write_results(tmp_path / "in/1/results.json", GOOD, shard=1, shards=2)
    write_results(tmp_path / "in/2/results.json", [], shard=2, shards=2, vanished=["b"])
    assert "1 test vanished" in assay("report", tmp_path / "in", "--out", tmp_path / "out", status=1)


def test_a_green_run_hides_no_other(tmp_path):
    write_results(tmp_path / "in/results.json", GOOD, night="2027-01-01", started="2027-01-01T02:00:00Z")
    write_results(tmp_path / "in/below/results.json", BAD, night="2027-01-02", started="2027-01-02T01:00:00Z")
    assay("report", tmp_path / "in", "--out", tmp_path / "out", status=1)
    write_results(tmp_path / "in/later/results.json", GOOD, night="2027-01-02", started="2027-01-02T02:00:00Z")
    assert "would hide the failure of b" in refusal("report", tmp_path / "in", "--out", tmp_path / "out")


def test_a_green_run_hides_no_missing_shard(tmp_path):
    night = {"night": "2027-01-01", "started": "2027-01-01T01:00:00Z"}
    write_results(tmp_path / "in/main/results.json", GOOD, shard=1, shards=2, selection="all", **night)
    write_results(tmp_path / "in/retry/results.json", GOOD, **night | {"started": "2027-01-01T02:00:00Z"})
    assert "shard 2/2 is missing" in assay("report", tmp_path / "in", "--out", tmp_path / "out", status=1)


def test_runs_are_put_in_order_of_time_however_it_is_written(tmp_path):
    write_results(tmp_path / "in/1/results.json", GOOD, started="2027-01-01T07:00:00+05:30")
    write_results(tmp_path / "in/2/results.json", BAD, started="2027-01-01T02:00:00Z")
    assay("report", tmp_path / "in", "--out", tmp_path / "out", status=1)
    write_results(tmp_path / "in/1/results.json", GOOD, night="31/12/2026")
    assert "YYYY-MM-DD" in refusal("report", tmp_path / "in", "--out", tmp_path / "out")


@pytest.fixture
def site(tmp_path):
    for night, outcome in enumerate(["crash", "pass", "mismatch", "error"], 1):
        for backend in ("mine", "../" + ATTACK):
            cases = [{"name": ATTACK, "outcome": outcome if backend == "mine" else "pass", "message": ATTACK}]
            path = tmp_path / f"history/{night}/{len(backend)}/results.json"
            write_results(
                path, cases, backend=backend, night=f"2027-01-0{night}", started=f"2027-01-0{night}T01:00:00Z"
            )
    assay("report", tmp_path / "history", "--out", tmp_path / "site", status=1)
    return tmp_path / "site"


def test_a_site_dates_each_failure(site):
    backends = {backend["name"]: backend for backend in json.loads((site / "site.json").read_text())["backends"]}
    [failure] = backends["mine"]["failures"]
    assert (failure["first_bad"], failure["last_good"]) == ("2027-01-03", "2027-01-02")
    assert [night["passed"] for night in json.loads((site / "mine/trend.json").read_text())] == [0, 1, 0, 0]
    assert sorted(path.name for path in site.parent.iterdir()) == ["history", "site"]
    assert "<script>" not in (site / "summary.md").read_text() + (site / "mine/summary.md").read_text()


@needs_browser
@pytest.mark.parametrize(
    ("page", "heading"), [("index.html", "Backends side by side"), ("mine/index.html", "All cases")]
)
def test_names_and_messages_stay_text(site, page, heading):
    document = rendered(site / page)
    assert heading in document
    assert html.escape(ATTACK, quote=False) in document
    assert "<title>owned" not in document and "<img" not in document


@needs_browser
def test_a_page_of_50000_cases_draws_few_rows_and_searches_all(tmp_path):
    cases = [
        {"name": f"case_{i}", "outcome": "error" if i % 5 else "pass", "message": f"fault {i}", "ops": [f"Op{i % 200}"]}
        | {"types": ["float32"]}
        for i in range(50000)
    ]
    assay("report", write_results(tmp_path / "results.json", cases), "--out", tmp_path / "out", status=1)
    search = "const box = document.querySelector('[type=search]'); box.value = 'case_49876';"
    document = rendered(tmp_path / "out/index.html", search + "box.dispatchEvent(new Event('input'));")
    assert "1 of 50000" in document and "case_49876" in document
    assert document.count("<details") < 100


@needs_browser
def test_a_diff_page_opens_on_the_fault_and_lists_shape_nodes_last(tmp_path):
    source = """<ir_version: 9, opset_import: ["": 17]> g (float[4] x) => (float[4] y) {
      [measure] s = Shape(x) [bend] a = Tanh(x) [grow] b = %s(a) [fold] y = Reshape(b, s) }"""
    (tmp_path / "a.onnxtxt").write_text(source % "Exp")
    (tmp_path / "b.onnxtxt").write_text(source % "Sin")
    assay("diff", tmp_path / "a.onnxtxt", "--against", tmp_path / "b.onnxtxt", "--out", tmp_path / "out", status=1)
    names = re.findall(r'<span class="name">(\w+)<', rendered(tmp_path / "out/index.html"))
    assert names == ["grow", "b", "grow", "bend", "measure", "fold"]
