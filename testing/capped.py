"""Runs the command line in a worker process with little memory."""

import contextlib
import gc
import io
import os
import resource
import sys

import psutil

from flowjury.cli.main import main

# Beyond what the process holds at the start. `detect` reserves large tables that it hardly touches.
MEMORY = {"inspect": 1 << 30, "detect": 3 << 30}
CPU_SECONDS = 120  # ends a hang, and leaves time to compile


def _cap(memory):
    gc.collect()
    os.environ |= dict.fromkeys(["OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "2")
    held, spent = psutil.Process().memory_info().data, int(sum(os.times()[:2]))
    resource.setrlimit(resource.RLIMIT_DATA, (held + memory, resource.RLIM_INFINITY))
    resource.setrlimit(resource.RLIMIT_CPU, (spent + CPU_SECONDS, resource.RLIM_INFINITY))


def run(folder, arguments):
    """The exit status and standard error. Standard input is the file `input`."""
    _cap(MEMORY[arguments[0]])
    sys.argv, said = ["flowjury", *arguments], io.StringIO()
    with (
        contextlib.chdir(folder),
        contextlib.redirect_stderr(said),
        (folder / "input").open() as sys.stdin,
    ):
        try:
            main()
        except SystemExit as stop:
            return stop.code, said.getvalue()
