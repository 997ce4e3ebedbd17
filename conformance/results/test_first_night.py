"""The run that starts a history, and the dates of a night."""

import pytest
from harness import assay, field_of, refusal, write_manifest, write_neg_case


@pytest.fixture
def run(tmp_path):
    """Runs under a list that excuses any failure unless the test passed in the baseline."""
    for name in "ab":
        write_neg_case(tmp_path / "suite" / name)
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["*"], "status": "disabled"})

    def run(out, *flags, night=None, status=0):
        flags = [*flags, *(["--night", f"2027-01-0{night}"] if night else [])]
        history = tmp_path / "history"
        words = ["test", tmp_path / "suite", "--manifest", manifest, "--baseline", history, "--out", history / out]
        return assay(*words, *flags, status=status)

    return run


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("folders", [("1", "2"), ("1/x", "2/x"), (".", ".")])
def test_the_first_night_needs_no_baseline_and_becomes_one(tmp_path, run, folders, dated):
    assert "this first run has no baseline" in run(folders[0], night=dated and 1)
    assert set(field_of(tmp_path / "history" / folders[0], "change").values()) == {None}
    write_neg_case(tmp_path / "suite/a", 1)
    assert "warning" not in run(folders[1], night=dated and 2, status=1)


@pytest.mark.parametrize("dated", [False, True])
def test_a_first_night_may_have_shards(tmp_path, run, dated):
    for shard in (1, 2):
        run(f"1/{shard}", "--shard", f"{shard}/2", night=dated and 1)
    write_neg_case(tmp_path / "suite/b", 1)
    run("2", night=dated and 2, status=1)


@pytest.mark.parametrize("other_shard_ran", [False, True])
def test_a_failed_start_does_not_block_the_next_night(tmp_path, run, other_shard_ran):
    if other_shard_ran:
        run("1/1", "--shard", "1/2", night=1)
    run("1/2", "--shard", "2/2", "--manifest", tmp_path / "absent.yaml", night=1, status=2)
    assert "warning" in run("2", night=2)


def test_a_backend_may_start_late_only_if_it_was_tried_on_the_first_night(tmp_path, run):
    other = ["--backend", "onnxruntime"]
    run("1/reference", night=1)
    for night in (2, 3):
        assert "has a run of reference from 2027-01-01" in run(f"{night}/other", *other, night=night, status=2)
    run("1/other", *other, "--manifest", tmp_path / "absent.yaml", night=1, status=2)
    assert "no baseline" in run("4/other", *other, night=4)


def test_a_mistyped_folder_or_night_is_no_first_night(tmp_path, run):
    run("5", night=5)
    assert "check --backend and --night" in run("1", night=1, status=2)
    (tmp_path / "empty").mkdir()
    test = ["test", tmp_path / "suite", "--out", tmp_path / "history/6", "--baseline"]
    assert "put --out inside it" in refusal(*test, tmp_path / "empty")
    assert "histroy" in refusal(*test, tmp_path / "histroy")


@pytest.mark.parametrize(
    ("expires", "night", "status"),
    [("2999-02-01", "2999-02-01", 0), ("2999-02-01", "2999-02-02", 1), ("2001-02-01", "2001-01-01", 1)],
)
def test_an_entry_expires_by_the_later_of_today_and_the_night(tmp_path, expires, night, status):
    manifest = write_manifest(tmp_path / "m.yaml", {"tests": ["a"], "status": "disabled", "expires": expires})
    flags = ["--manifest", manifest, "--strict", "--night", night, "--out", tmp_path / "out"]
    assay("test", write_neg_case(tmp_path / "a", 1), *flags, status=status)


@pytest.mark.parametrize("form", ["link", "file"])
def test_results_that_are_stored_another_way_are_no_empty_history(tmp_path, run, form):
    run("1", night=1)
    night = (tmp_path / "history/1").rename(tmp_path / "elsewhere")
    if form == "link":
        (tmp_path / "history/1").symlink_to(night)
    else:
        (night / "results.json").rename(tmp_path / "history/1.json")
    assert "must hold each run as a real folder" in run("2", night=2, status=2)


def test_a_night_that_never_advances_is_no_first_night(run):
    run("1", night=1)
    run("1", night=1)
    assert "check --backend and --night" in run("2", night=1, status=2)


def test_a_failed_start_does_not_excuse_a_mistyped_backend(tmp_path, run):
    assay("test", tmp_path / "suite", "--out", tmp_path / "made")
    history = tmp_path / "history"

    def classify(source, backend, night, status):
        flags = ["--manifest", tmp_path / "m.yaml", "--baseline", history, "--night", f"2027-01-0{night}"]
        return assay("classify", source, "--backend", backend, *flags, "--out", history / str(night), status=status)

    (tmp_path / "m.yaml").rename(tmp_path / "aside.yaml")
    run("1", night=1, status=2)
    (tmp_path / "aside.yaml").rename(tmp_path / "m.yaml")
    classify(tmp_path / "made/junit.xml", "mine", 2, 0)
    assert "check --backend and --night" in classify(tmp_path / "made/junit.xml", "mien", 3, 2)


@pytest.mark.parametrize(
    ("baseline", "out"),
    [("2027-01-02", "2027-01-02"), ("2027-01-02", "2027-01-02/x"), ("run-20270102/x", "run-20270102/x")],
)
def test_a_folder_named_after_tonight_starts_no_history(tmp_path, baseline, out):
    test = ["test", write_neg_case(tmp_path / "a"), "--night", "2027-01-02"]
    assert "named after tonight" in refusal(*test, "--baseline", tmp_path / baseline, "--out", tmp_path / out)
