"""`pytest --assay-manifest FILE` classes the failures of any test session.

With or without that flag, it adds to a JUnit file what `assay classify` could not otherwise tell.
"""

from __future__ import annotations

import sys
import unittest
from collections import Counter
from collections.abc import Generator, Iterator
from typing import Any, cast

import pytest

import onnx_assay

CLASS = "assay_class"
SHOWS_SOMETHING = "assay_shows_something"
OUTCOME = "assay_seen"
HAS_FAILED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("onnx-assay").addoption
    add("--assay-manifest", action="append", default=[], metavar="FILE", help="A skip list, in any dialect.")
    add("--assay-strict", action="store_true", help="Also fail on fixed and unjudged tests, and expired entries.")
    add("--assay-backend", default="reference", metavar="NAME", help="The backend's name, for conditional entries.")
    add("--assay-provider", action="append", default=[], metavar="NAME", help="A provider section that holds.")
    add("--assay-dialect", default="", metavar="NAME", help="The manifest's dialect, where it is not recognised.")


def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    witness = Witness(fails_refusals=bool(option.assay_manifest))
    config.pluginmanager.register(witness)
    if option.assay_manifest:
        try:
            manifest = onnx_assay.Manifest(
                option.assay_manifest, option.assay_backend, option.assay_provider, option.assay_dialect
            )
        except onnx_assay.AssayError as error:
            raise pytest.UsageError(str(error)) from None
        config.pluginmanager.register(Classifier(manifest, option.assay_strict, witness))


def _group(item: pytest.Item) -> str:
    return str(getattr(getattr(item, "cls", None), "__name__", ""))


def _record(item: pytest.Item, outcome: str, message: str) -> None:
    item.user_properties += [("assay_outcome", outcome), ("assay_message", message[:4000])]


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__


class Witness:
    """Sees what pytest's own report leaves out: the refusals that ONNX's runner swallows, and a session cut short."""

    def __init__(self, fails_refusals: bool) -> None:
        self.fails_refusals = fails_refusals
        self.reports: Counter[str | None] = Counter()
        self.unfinished = ""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        runner = sys.modules.get("onnx.backend.test.runner")
        if runner is None or not item.name.endswith(("_cpu", "_cuda")):
            return (yield)
        raised: list[BaseException] = []

        def notice(error: unittest.SkipTest, *arguments: Any) -> None:
            raised.append(error)
            Exception.__init__(error, *arguments)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(runner.BackendIsNotSupposedToImplementIt, "__init__", notice)
            yield
        # A traceback starts at the frame that caught it.
        swallowed = [e for e in raised if e.__traceback__ and e.__traceback__.tb_frame.f_globals is vars(runner)]
        message = f"BackendIsNotSupposedToImplementIt: {swallowed[0]}" if swallowed else ""
        _record(item, "refused" if swallowed else "pass", message)
        if swallowed and self.fails_refusals:
            raise NotImplementedError(message) from swallowed[0]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports["subtest" if hasattr(report, "context") else report.when] += 1

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        left = session.testscollected - self.reports["teardown"]
        if left > 0 and _runs_tests(session.config):
            self.unfinished = f"{left} of pytest's {session.testscollected} tests did not run"
        properties = {
            "assay_unfinished": self.unfinished,
            "assay_subtests": self.reports["subtest"],
            "assay_selection": _selection(session.config),
        }
        for plugin in session.config.pluginmanager.get_plugins():
            if type(plugin).__name__ == "LogXML":
                for name, value in properties.items():
                    if value:
                        cast(Any, plugin).add_global_property(name, value)


def _selection(config: pytest.Config) -> str:
    """The flags that leave tests out."""
    words = [f"{flag} {config.getoption(flag)}" for flag in ("-k", "-m") if config.getoption(flag, "")]
    words += [f"--deselect {test}" for test in config.getoption("deselect", None) or []]
    words += ["--last-failed"] if config.getoption("lf", False) else []
    return " ".join(words)


def _runs_tests(config: pytest.Config) -> bool:
    """False where tests are only listed, and in a worker of pytest-xdist, which gets only some of them."""
    only_lists = ("collectonly", "setuponly", "showfixtures", "show_fixtures_per_test")
    return not hasattr(config, "workerinput") and not any(config.getoption(name, False) for name in only_lists)


class Classifier:
    def __init__(self, manifest: onnx_assay.Manifest, strict: bool, witness: Witness) -> None:
        self.manifest, self.strict, self.witness = manifest, strict, witness
        self.classes: dict[str, str] = {}
        self.has_judged = False
        self.outcomes: set[object] = set()
        self.finding = ""

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in items:
            if not self.manifest.should_run(item.name, _group(item)):
                item.add_marker(pytest.mark.skip(reason="a manifest says run: false"))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        item.stash[HAS_FAILED] = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if (report.when != "call" and report.passed) or hasattr(report, "wasxfail"):
            return report
        # A test is reported as passed after its subtests have failed.
        if report.failed:
            item.stash[HAS_FAILED] = True
        elif item.stash.get(HAS_FAILED, False):
            return report
        outcome = "failed" if report.failed else "pass" if report.passed else "skipped"
        message = call.excinfo.exconly() if call.excinfo else report.longreprtext
        if report.skipped and isinstance(report.longrepr, tuple):
            message = report.longrepr[2].removeprefix("Skipped: ")
        if report.failed and call.excinfo:
            outcome = self.kind_of_failure(item, call.excinfo.value)
        verdict = self.manifest.classify(item.name, outcome, message, _group(item), self.strict)
        # Properties travel with the report, also from the workers of pytest-xdist.
        report.user_properties = [*report.user_properties, (CLASS, verdict["class"])]
        report.user_properties += [(SHOWS_SOMETHING, verdict["shows_something"]), (OUTCOME, verdict["outcome"])]
        if report.failed:
            _record(item, verdict["outcome"], message)
        cited = ": ".join(filter(None, [verdict["class"], verdict["entry"], verdict["reason"], verdict["remark"]]))
        if report.failed and not verdict["fails_run"]:
            report.outcome, report.wasxfail = "skipped", cited
        elif not report.failed and verdict["fails_run"]:
            report.outcome, report.longrepr = "failed", cited
        elif report.failed:
            report.sections.append(("onnx-assay", cited))
        return report

    def kind_of_failure(self, item: pytest.Item, error: BaseException) -> str:
        """As in the Python worker, an exception is a refusal if any of its causes is."""
        for cause in _causes(error):
            words = f"{type(cause).__name__}: {cause}"
            if isinstance(cause, NotImplementedError) or (
                cause is not error and self.manifest.classify(item.name, "failed", words)["outcome"] == "refused"
            ):
                return "refused"
        return "failed"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        properties = dict(report.user_properties)
        # A test that has an xfail marker of its own gets no class.
        ran_as_xfail = report.when == "call" and hasattr(report, "wasxfail")
        self.has_judged |= bool(properties.get(SHOWS_SOMETHING, ran_as_xfail))
        self.outcomes.add(properties.get(OUTCOME, "not_run"))
        for key, value in report.user_properties:
            if key == CLASS:
                self.classes[report.nodeid] = str(value)

    def is_all_unjudged(self) -> bool:
        return not self.has_judged and self.outcomes - {"not_run"} == {"unjudged"}

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.OK and _runs_tests(session.config):
            is_excused = self.has_judged or self.is_all_unjudged()
            self.finding = self.witness.unfinished or ("" if is_excused else "no test was judged")
            session.exitstatus = pytest.ExitCode.TESTS_FAILED if self.finding else session.exitstatus

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("onnx-assay")
        for line in self.manifest.warnings + [
            f"fixed {test}" for test, kind in self.classes.items() if kind == "fixed"
        ]:
            terminalreporter.line(line)
        terminalreporter.line(", ".join(f"{n} {kind}" for kind, n in Counter(self.classes.values()).most_common()))
        if self.finding:
            terminalreporter.line(f"FAIL: {self.finding}", red=True)
        elif self.is_all_unjudged():
            terminalreporter.line("UNJUDGED: no test was judged", yellow=True)
