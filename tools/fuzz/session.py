"""One parser under atheris. The first input that fails in each place is kept, with its traceback.

libFuzzer itself keeps an input that crashes the process, hangs or takes too much memory.
"""

import ctypes
import gc
import logging
import os
import random
import shutil
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path

import atheris

import flowjury
from flowjury.errors import InputError

PACKAGE = Path(flowjury.__file__).parent
PR_SET_THP_DISABLE = 41
LIMITS = ["-max_len=400000", "-len_control=0", "-timeout=120", "-rss_limit_mb=2500"]


class Session:
    def __init__(self, read: Callable[[Path], object], folder: Path, seconds: int) -> None:
        self.read, self.folder, self.seconds = read, folder, seconds
        self.counts = dict.fromkeys(["read", "refused", "failed"], 0)
        self.began = time.process_time()

    def run(self, content: bytes) -> None:
        self.counts[self._outcome(content)] += 1
        gc.collect()  # an error's traceback holds the run's tables
        spent, runs = time.process_time() - self.began, sum(self.counts.values())
        counts = ", ".join(f"{count:,} {outcome}" for outcome, count in self.counts.items())
        (self.folder / "counts").write_text(f"{runs:,} runs in {spent:.0f} s of CPU: {counts}\n")
        if spent > self.seconds:
            os._exit(0)  # libFuzzer can stop only by the wall clock

    def _outcome(self, content: bytes) -> str:
        (self.folder / "input").write_bytes(content)
        try:
            self.read(self.folder / "input")
        except InputError:
            return "refused"
        except BaseException as error:  # noqa: BLE001, and a panic in Polars is no Exception
            self._keep(content, error)
            return "failed"
        return "read"

    def _keep(self, content: bytes, error: BaseException) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        place = [frames[-1], *(f for f in frames if f.filename.startswith(str(PACKAGE)))][-1]
        name = f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
        if not (path := self.folder / "findings" / name).exists():
            path.write_bytes(content)
            traceback.print_exception(error)


def _modules_with_kernels() -> list[str]:
    """Numba cannot compile instrumented bytecode."""
    files = (file for file in PACKAGE.rglob("*.py") if "@kernel" in file.read_text())
    return [".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts) for file in files]


def main(parser: str, seconds: str, place: str) -> None:
    from tools.fuzz.targets import TARGETS

    # A tiny input touches a few slots of large tables, and clearing a huge page for each is slow.
    ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)
    logging.getLogger("flowjury").disabled = True
    warnings.simplefilter("error", RuntimeWarning)
    target, folder = TARGETS[parser], Path(place)
    corpus, findings = folder / "corpus", folder / "findings"
    corpus.mkdir(exist_ok=True)
    if findings.exists():  # they are tried again first
        shutil.copytree(findings, corpus, dirs_exist_ok=True)
        shutil.rmtree(findings)
    findings.mkdir()
    seeds = list(target.seeds())
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
        target.read(corpus / f"seed-{number}")  # compiles, and shows that the seed is sound

    gc.collect()
    gc.freeze()

    def mutate(content: bytes, most: int, seed: int) -> bytes:
        draw = random.Random(seed)
        if not content or draw.random() < 0.6:  # or inputs that are refused would take over
            content = draw.choice(seeds)
        if draw.random() < 0.15:
            return atheris.Mutate(content, min(most, len(content) + 200))
        return target.mutate(content, draw)[:most]

    flags = [parser, str(corpus), f"-artifact_prefix={findings}/", "-report_slow_units=60", *LIMITS]
    atheris.Setup(flags, Session(target.read, folder, int(seconds)).run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    with atheris.instrument_imports(["flowjury"], _modules_with_kernels(), False):
        main(*sys.argv[1:])
