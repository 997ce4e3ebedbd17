"""What the interpreter raises."""


class AssayError(Exception):
    """The base of the others."""


class InvalidError(AssayError, ValueError):
    """The model or its input has no sensible answer."""


class UnsupportedError(AssayError, NotImplementedError):
    """It has one, which this version cannot give."""


class LimitError(AssayError, RuntimeError):
    """It needs more memory, depth or time than allowed."""


class UnjudgedWarning(UserWarning):
    """The outputs are unspecified or lost in rounding error, so they were neither right nor wrong."""
