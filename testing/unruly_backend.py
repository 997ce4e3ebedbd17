"""A backend for Neg that misbehaves in the way that the graph's name says."""

import ctypes
import os
import sys
import time
from pathlib import Path

BACKEND_NAME = "unruly"
__version__ = "1.0"


def crash(x):
    print("last words", flush=True)
    ctypes.string_at(0)


def flood(x):
    for _ in range(400):
        sys.stdout.write("noise" * 10000)
    return [-x]


def flood_forever(x):
    while True:
        sys.stdout.write("noise" * 10000)


def fork(x):
    if os.fork() == 0:
        time.sleep(600)
    return [-x]


def fork_and_die(x):
    fork(x)
    os._exit(3)


def garble(x):
    os.write(3, b"this is not the protocol\n")
    return [-x]


def once_wrong(x):
    mark = Path(os.environ["UNRULY_MARK"])
    first = not mark.exists()
    mark.touch()
    return [x if first else -x]


def hang_once(x):
    mark = Path(os.environ["UNRULY_MARK"])
    if not mark.exists():
        if os.fork() == 0:
            mark.write_text(f"{os.getppid()} {os.getpid()}")
        time.sleep(600)
    return [-x]


def refuse(x):
    raise NotImplementedError("no such kernel")


def exhaust(x):
    raise MemoryError


def reject(x):
    raise ValueError("the input is out of range")


def fail(x):
    raise ValueError("<script>document.title = 'owned'</script> & \x01")


BEHAVIOURS = {
    "hang": lambda x: time.sleep(600),
    "bug": lambda x: None + 1,
    "no_library": lambda x: __import__("a_library_that_is_absent"),
    "none": lambda x: None,
    "exhaust": exhaust,
    "reject": reject,
    "nothing": lambda x: [],
    "wrong_shape": lambda x: [-x.reshape(-1)],
    "wrong_type": lambda x: [-x.astype("float64")],
    **{
        f.__name__: f
        for f in (crash, flood, flood_forever, fork, fork_and_die, garble, once_wrong, hang_once, refuse, fail)
    },
}


class Prepared:
    def __init__(self, model):
        self.behaviour = BEHAVIOURS.get(model.graph.name, lambda x: [-x])
        self.is_stale, self.first = model.graph.name == "stale", None

    def run(self, inputs):
        if self.is_stale:
            self.first = self.first or self.behaviour(inputs[0])
            return self.first
        return self.behaviour(inputs[0])


def prepare(model, device="CPU"):
    return Prepared(model)
