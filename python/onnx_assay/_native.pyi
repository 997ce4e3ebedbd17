from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

_Path = str | PathLike[str]
_Operator = Callable[[list[Any], dict[str, Any], int], Sequence[Any]]
_Verdict = TypedDict(
    "_Verdict",
    {
        "class": str,
        "outcome": str,
        "shows_something": bool,
        "fails_run": bool,
        "entry": str,
        "reason": str,
        "remark": str,
    },
)

class Model:
    def __init__(
        self,
        source: bytes | _Path,
        strict: bool = False,
        function_bodies: bool = False,
        operators: dict[str, _Operator] | None = None,
        folder: _Path | None = None,
        max_depth: int = 100,
    ) -> None: ...
    @property
    def input_names(self) -> list[str]: ...
    @property
    def output_names(self) -> list[str]: ...
    @property
    def value_names(self) -> list[str]: ...
    def run(
        self,
        feeds: dict[str, Any],
        outputs: Sequence[str] | None = None,
        precision: Literal["declared", "double"] = "declared",
        rounded: bool = True,
        seed: int = 0,
        timeout: float = 3600.0,
        lenient_feeds: bool = False,
    ) -> tuple[list[Any], list[tuple[str, str, str]]]: ...

class Manifest:
    def __init__(
        self,
        files: Sequence[_Path],
        backend: str = "reference",
        providers: Sequence[str] = (),
        dialect: str = "",
        suites: Sequence[_Path] = (),
    ) -> None: ...
    def should_run(self, name: str, group: str = "") -> bool: ...
    def classify(
        self, name: str, outcome: str, message: str = "", group: str = "", strict: bool = False
    ) -> _Verdict: ...
    @property
    def warnings(self) -> list[str]: ...

def compare(
    got: Any,
    want: Any,
    rule: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    max_ulp: float | None = None,
) -> str | None: ...
def check_against_bounds(
    model: bytes,
    feeds: dict[str, Any],
    outputs: list[Any],
    accumulator: str = "float32",
    timeout: float = 3600.0,
    strict: bool = False,
) -> str | None: ...
def instruction_sets() -> list[str]: ...
def use_instruction_set(name: str, /) -> None: ...
def set_threads(count: int) -> None: ...
def set_memory_limit(bytes: int) -> None: ...
def set_default_python(path: str, /) -> None: ...

__version__: str
