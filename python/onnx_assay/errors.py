"""What the interpreter raises."""


class AssayError(Exception):
    """The base of the others."""


class InvalidError(AssayError, ValueError):
    """The model, an input or an argument is invalid."""


class UnsupportedError(AssayError, NotImplementedError):
    """The model is valid, but uses something that this version does not implement."""


class LimitError(AssayError, RuntimeError):
    """The run exceeded a limit on memory, nesting depth or time."""


class UnjudgedWarning(UserWarning):
    """The outputs are unspecified or dominated by rounding error, so they could not be checked."""
