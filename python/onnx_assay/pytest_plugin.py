"""`pytest --assay-manifest FILE` classes the failures of any test session."""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest

import onnx_assay

CLASS = "assay_class"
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
    if option.assay_manifest:
        try:
            manifest = onnx_assay.Manifest(
                option.assay_manifest, option.assay_backend, option.assay_provider, option.assay_dialect
            )
        except onnx_assay.AssayError as error:
            raise pytest.UsageError(str(error)) from None
        config.pluginmanager.register(Classifier(manifest, option.assay_strict))


def _group(item: pytest.Item) -> str:
    return str(getattr(getattr(item, "cls", None), "__name__", ""))


class Classifier:
    def __init__(self, manifest: onnx_assay.Manifest, strict: bool) -> None:
        self.manifest, self.strict = manifest, strict
        self.classes: dict[str, str] = {}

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
        verdict = self.manifest.classify(item.name, outcome, message, _group(item), self.strict)
        # Properties travel with the report, also from the workers of pytest-xdist.
        report.user_properties = [*report.user_properties, (CLASS, verdict["class"])]
        cited = ": ".join(filter(None, [verdict["class"], verdict["entry"], verdict["reason"], verdict["remark"]]))
        if report.failed and not verdict["fails_run"]:
            report.outcome, report.wasxfail = "skipped", cited
        elif not report.failed and verdict["fails_run"]:
            report.outcome, report.longrepr = "failed", cited
        elif report.failed:
            report.sections.append(("onnx-assay", cited))
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for key, value in report.user_properties:
            if key == CLASS:
                self.classes[report.nodeid] = str(value)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("onnx-assay")
        for line in self.manifest.warnings + [
            f"fixed {test}" for test, kind in self.classes.items() if kind == "fixed"
        ]:
            terminalreporter.line(line)
        terminalreporter.line(", ".join(f"{n} {kind}" for kind, n in Counter(self.classes.values()).most_common()))
