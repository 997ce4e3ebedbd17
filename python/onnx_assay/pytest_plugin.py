"""`pytest --assay-manifest FILE` classes the failures of any test session.

With or without that flag, it adds to a JUnit file what `assay classify` could not otherwise tell.
"""

from __future__ import annotations

import os
import shlex
import sys
import unittest
from collections import Counter
from collections.abc import Generator, Iterable
from typing import Any

import pytest

import onnx_assay
from onnx_assay._refusals import is_refusal

CLASS = "assay_class"
SHOWS_SOMETHING = "assay_shows_something"
OUTCOME = "assay_seen"
HAS_FAILED = pytest.StashKey[bool]()
IS_RUNNING = pytest.StashKey[bool]()
STARTS_AGAIN = pytest.StashKey[bool]()
FLAGS_WITH_VALUES = ("--assay-manifest", "--assay-backend", "--assay-provider", "--assay-dialect")
CRASHED = "???"  # the phase that pytest-xdist gives to a test whose worker died


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("onnx-assay").addoption
    add("--assay-manifest", action="append", default=[], metavar="FILE", help="A skip list in any supported format.")
    add("--assay-strict", action="store_true", help="Also fail on fixed and unjudged tests, and expired entries.")
    add("--assay-backend", default="reference", metavar="NAME", help="The backend's name, for conditional entries.")
    add("--assay-provider", action="append", default=[], metavar="NAME", help="Also apply this provider's entries.")
    add("--assay-dialect", default="", metavar="NAME", help="The manifest's format; detected by default.")


def _joined(arguments: Iterable[str]) -> list[str]:
    """With `--flag=value` for each of our flags whose value pytest could take for the path of a test."""
    words: list[str] = []
    for word in arguments:
        if words and words[-1] in FLAGS_WITH_VALUES and os.path.exists(word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def _environment_arguments() -> list[str]:
    return shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> Generator[None, None, None]:
    """pytest chooses its rootdir and configuration file before it knows our flags, so a manifest's path counts as a
    test's. This session then does nothing but start another, whose arguments leave no doubt."""
    given = [*_environment_arguments(), *early_config.invocation_params.args]
    if _joined(given) != given:
        early_config.stash[STARTS_AGAIN] = True
        early_config.known_args_namespace.noconftest = True
        early_config.known_args_namespace.capture = "no"
        args.clear()
    return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not config.stash.get(STARTS_AGAIN, False):
        return None
    with pytest.MonkeyPatch.context() as patch:
        if "PYTEST_ADDOPTS" in os.environ:
            patch.setenv("PYTEST_ADDOPTS", shlex.join(_joined(_environment_arguments())))
        return pytest.main(_joined(config.invocation_params.args), config.invocation_params.plugins)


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
        config.pluginmanager.register(Classifier(manifest, config, witness))


def _name_and_group(node_id: str) -> tuple[str, str]:
    """As in pytest's JUnit file: tests/test_a.py::A::test_b[1] is test_b[1] of tests.test_a.A."""
    path, bracket, parameters = node_id.partition("[")
    file, *names = path.split("::")
    *group, name = [file.removesuffix(".py").replace("/", "."), *names]
    return name + bracket + parameters, ".".join(group)


def _group(item: pytest.Item) -> str:
    return _name_and_group(item.nodeid)[1]


def _junit_writers(config: pytest.Config) -> list[Any]:
    return [plugin for plugin in config.pluginmanager.get_plugins() if type(plugin).__name__ == "LogXML"]


def _record(item: pytest.Item | pytest.TestReport, outcome: str, message: str) -> None:
    item.user_properties += [("assay_outcome", outcome), ("assay_message", message[:4000])]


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
        left = session.testscollected - self.reports["teardown"] - self.reports[CRASHED]
        if left > 0 and _runs_tests(session.config):
            self.unfinished = f"{left} of pytest's {session.testscollected} tests did not run"
        properties = {
            "assay_unfinished": self.unfinished,
            "assay_subtests": self.reports["subtest"],
            "assay_selection": _selection(session.config),
        }
        for writer in _junit_writers(session.config):
            for name, value in properties.items():
                if value:
                    writer.add_global_property(name, value)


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
    def __init__(self, manifest: onnx_assay.Manifest, config: pytest.Config, witness: Witness) -> None:
        self.manifest, self.config, self.witness = manifest, config, witness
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
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        item.stash[IS_RUNNING] = True
        try:
            return (yield)
        finally:
            item.stash[IS_RUNNING] = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if (report.when != "call" and report.passed) or hasattr(report, "wasxfail"):
            return report
        # A report that comes while the test runs is a subtest's. One that passes says nothing of the whole test, which
        # is reported as passed even after others have failed.
        if report.failed:
            item.stash[HAS_FAILED] = True
        elif item.stash.get(HAS_FAILED, False) or (report.passed and item.stash.get(IS_RUNNING, False)):
            return report
        outcome = "failed" if report.failed else "pass" if report.passed else "skipped"
        message = call.excinfo.exconly() if call.excinfo else report.longreprtext
        if report.skipped and isinstance(report.longrepr, tuple):
            message = report.longrepr[2].removeprefix("Skipped: ")
        if report.failed and call.excinfo and is_refusal(call.excinfo.value, self.sounds_like_refusal):
            outcome = "refused"
        self.apply(report, item, (item.name, _group(item)), outcome, message)
        return report

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.apply(report, report, _name_and_group(report.nodeid), "crash", report.longreprtext)

    def apply(
        self,
        report: pytest.TestReport,
        owner: pytest.Item | pytest.TestReport,
        test: tuple[str, str],
        outcome: str,
        message: str,
    ) -> None:
        """Gives the report the verdict. The JUnit file takes its properties from `owner`."""
        verdict = self.manifest.classify(test[0], outcome, message, test[1], self.config.option.assay_strict)
        # Properties travel with the report, also from the workers of pytest-xdist.
        report.user_properties = [*report.user_properties, (CLASS, verdict["class"])]
        report.user_properties += [(SHOWS_SOMETHING, verdict["shows_something"]), (OUTCOME, verdict["outcome"])]
        if report.failed:
            _record(owner, verdict["outcome"], message)
        cited = ": ".join(filter(None, [verdict["class"], verdict["entry"], verdict["reason"], verdict["remark"]]))
        if report.failed and not verdict["fails_run"]:
            report.outcome, report.wasxfail = "skipped", cited
        elif not report.failed and verdict["fails_run"]:
            report.outcome, report.longrepr = "failed", cited
        elif report.failed:
            report.sections.append(("onnx-assay", cited))

    def sounds_like_refusal(self, phrase: str) -> bool:
        return self.manifest.classify("", "failed", phrase)["outcome"] == "refused"

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # pytest writes a test's properties at its teardown, which a crashed test never has.
        for writer in _junit_writers(self.config) if str(report.when) == CRASHED else []:
            writer.finalize(report)
        properties = dict(report.user_properties)
        # A test that has an xfail marker of its own gets no class.
        ran_as_xfail = report.when == "call" and hasattr(report, "wasxfail")
        self.has_judged |= bool(properties.get(SHOWS_SOMETHING, ran_as_xfail))
        self.outcomes.add(properties.get(OUTCOME, "not_run"))
        for key, value in report.user_properties:
            # One subtest's regression outweighs the others.
            if key == CLASS and self.classes.get(report.nodeid) != "regression":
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
