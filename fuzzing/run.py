"""Runs the fuzz targets. Their corpora, logs and findings stay in build-sanitize/fuzz/TARGET/."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import seeds

BUILD = seeds.ROOT / "build-sanitize"
DIALECTS = seeds.dialect_samples()
QUICK_RUNS = 2000


def plant_seeds(target: str, folder: Path) -> int:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    inputs = [DIALECTS[target]] if target in DIALECTS else list(seeds.READERS[target]())
    for number, content in enumerate(inputs):
        (folder / f"{number:05}").write_bytes(content)
    return len(inputs)


def fuzz(target: str, seconds: int | None) -> bool:
    folder = BUILD / "fuzz" / target
    seed_count = plant_seeds(target, folder / "seeds")
    # A long run goes on from where the last one ended; a quick one always starts from the seeds alone.
    corpus = folder / ("corpus" if seconds else "seeds")
    corpus.mkdir(exist_ok=True)
    budget = (
        [f"-max_total_time={seconds}", folder / "seeds"] if seconds else ["-seed=1", f"-runs={seed_count + QUICK_RUNS}"]
    )
    program = BUILD / "bin" / f"{'dialect' if target in DIALECTS else target}_fuzz"
    command = [program, corpus, *budget, "-timeout=60", "-malloc_limit_mb=512", f"-artifact_prefix={folder}/"]
    with open(folder / "log", "wb") as output:
        status = subprocess.run(command, env=os.environ | {"ASSAY_FUZZ_DIALECT": target}, stderr=output).returncode
    log = (folder / "log").read_text(errors="replace")
    report = re.sub(r"(?m)^(#\d|INFO|\tNEW_FUNC).*\n", "", log) if status else log.splitlines()[-1]
    print(f"{target}: {report}", flush=True)
    return status == 0


def main() -> int:
    every = [*seeds.READERS, *DIALECTS]
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"all by default: {', '.join(every)}")
    parser.add_argument("--seconds", type=int, help=f"for each target; by default {QUICK_RUNS} seeded mutations")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.targets) - set(every)):
        parser.error(f"there is no target {unknown[0]}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(lambda target: fuzz(target, arguments.seconds), arguments.targets or every))
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
