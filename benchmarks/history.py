"""What a long history costs `assay test --baseline` and `assay report`."""

import argparse
import datetime
import json
import tempfile
from pathlib import Path

from common import ASSAY, cost_of, print_heading, print_row, programs

BACKENDS = ("reference", "second", "third", "fourth")
FIRST_NIGHT = datetime.date(2027, 1, 1)
MEMORY_LIMIT = 6 << 30


def measure(*command: object, repeats: int) -> str:
    cost = cost_of(*command, repeats=repeats, statuses=range(-64, 256), memory_limit=MEMORY_LIMIT)
    figures = f"{cost.seconds:.2f} s ({cost.user + cost.system:.2f} s of processor), {cost.megabytes:.0f} MB"
    return figures if cost.status in (0, 1) else f"failed after {figures}"


def synthetic_case(i: int) -> dict[str, object]:
    """Half of them fail, with messages as long as tract's on the generated suite."""
    op, element_type = f"Operator{i % 200}", ("float32", "float16", "int64", "bfloat16", "uint8")[i // 200 % 5]
    name = f"test_{op.lower()}_v{13 + i % 7}_{element_type}_varied{i}"
    outcome = ("pass", "refused", "pass", "error", "pass", "refused", "pass", "mismatch")[i // 7 % 8]
    message = f'Translating node #{i % 5} "output" {op} | Caused by: | the input of type {element_type} is variable'
    facts = {"name": name, "group": op, "ops": [op], "types": [element_type], "opset": 13 + i % 7}
    run = {"folder": f"/suites/generated/{op}/{name}", "outcome": outcome, "seconds": 0.001234}
    return facts | run | {"message": "" if outcome == "pass" else message}


def one_night(writer: str, folder: Path, cases: int) -> bytes:
    """A results.json as `writer` stores it."""
    header = {"format": 1, "backend": "BACKEND", "suite": "suite", "night": "2000-01-01"}
    with (folder / "given.json").open("w") as file:
        file.write(json.dumps(header | {"started": "2000-01-01T01:00:00Z"})[:-1] + ', "cases": [')
        file.writelines(("," if i else "") + json.dumps(synthetic_case(i)) for i in range(cases))
        file.write("]}")
    cost_of(writer, "report", folder / "given.json", "--out", folder / "given", statuses=(0, 1))
    return (folder / "given/results.json").read_bytes()


def write_history(history: Path, night: bytes, nights: int) -> list[Path]:
    end = night.index(b'"cases"')
    folders = [history / str(FIRST_NIGHT + datetime.timedelta(days)) for days in range(nights)]
    for folder in folders:
        for backend in BACKENDS:
            (folder / backend).mkdir(parents=True)
            header = night[:end].replace(b"BACKEND", backend.encode()).replace(b"2000-01-01", folder.name.encode())
            with (folder / backend / "results.json").open("wb") as file:
                file.writelines([header, memoryview(night)[end:]])
    return folders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", nargs="?", help="a second assay to compare with; it also writes the history")
    parser.add_argument("--nights", type=int, default=90)
    parser.add_argument("--cases", type=int, default=16589)
    arguments = parser.parse_args()
    binaries = programs(arguments.other)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        night = one_night(arguments.other or ASSAY, folder, arguments.cases)
        nights = write_history(folder / "history", night, arguments.nights)
        cost_of(ASSAY, "generate", "--op", "Neg", "--out", folder / "suite")
        # One case, so that reading the baseline is nearly all of the work.
        test = ["test", folder / "suite", "--filter", "test_neg_v13_float32_plain", "--jobs", 1]

        def costs(job: str, *words: object, repeats: int = 1) -> None:
            commands = ([binary, *words, "--out", tempfile.mkdtemp(dir=folder)] for binary in binaries.values())
            print_row(job, *(measure(*command, repeats=repeats) for command in commands))

        print_heading(f"{len(BACKENDS)} backends, {arguments.cases} cases", *binaries)
        costs("--baseline of one run", *test, "--baseline", nights[-1] / BACKENDS[0], repeats=3)
        costs(f"--baseline of {len(nights)} nights", *test, "--baseline", folder / "history", repeats=3)
        few = max(len(nights) // 10, 1)
        costs(f"report on {few} nights", "report", *nights[-few:])
        costs(f"report on {len(nights)} nights", "report", folder / "history")


if __name__ == "__main__":
    main()
