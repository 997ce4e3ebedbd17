"""Tells from a Python exception whether a backend lacks a feature.

The worker is handed this source, since its interpreter may not have our package. The pytest plugin imports it as
`onnx_assay._refusals`.
"""

from __future__ import annotations

import unittest
from collections.abc import Callable


def causes(error: BaseException) -> list[BaseException]:
    """The exception, its cause, and so on. `raise error from error` makes a circle."""
    chain = [error]
    while (cause := chain[-1].__cause__) is not None and all(cause is not seen for seen in chain):
        chain.append(cause)
    return chain


def is_refusal(error: BaseException, sounds_like_refusal: Callable[[str], bool]) -> bool:
    """By the class or the message of any of its causes."""
    for cause in causes(error):
        classes = () if isinstance(cause, OSError) else type(cause).__mro__  # io.UnsupportedOperation is no refusal
        phrases = [str(cause), *(f"{kind.__name__}:" for kind in classes)]
        if isinstance(cause, (NotImplementedError, unittest.SkipTest)) or any(map(sounds_like_refusal, phrases)):
            return True
    return False
