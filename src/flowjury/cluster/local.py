"""A scheduler and a worker process for each core, which only their starter can use."""

import contextlib
import gc
import logging
import signal
import tempfile
from collections.abc import Iterator
from typing import Any

import dask
from distributed import Nanny, Scheduler, Security, SpecCluster, Worker

from flowjury.scoring.graph import available_threads

_SETTINGS = {
    "distributed.nanny.pre-spawn-environ": {},  # Dask would set these for the driver too
    # What these measure is only for a dashboard.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
}


class _WithoutHttp:
    """Even with its dashboard off, Dask would serve logs and metrics to anyone who asks."""

    def start_http_server(self, *_: Any, **__: Any) -> None:
        pass


class _Scheduler(_WithoutHttp, Scheduler):
    pass


class _Worker(_WithoutHttp, Worker):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the driver, which ends us
        gc.set_threshold(50_000)  # as in the driver: loading Numba makes many objects that last
        super().__init__(*arguments, **options)


@contextlib.contextmanager
def local_cluster(most: int | None = None) -> Iterator[SpecCluster]:
    count = max(available_threads(), 2)
    # Loopback is open to every user of the machine, so both ends show a key made for this run.
    security = Security.temporary()
    common = {"host": "127.0.0.1", "protocol": "tls://", "security": security}
    with tempfile.TemporaryDirectory(prefix="flowjury-") as folder:
        worker = {
            "worker_class": _Worker,
            "nthreads": 1,
            "memory_limit": 0,  # the driver bounds what is in flight
            "env": {"LOKY_MAX_CPU_COUNT": "1"},  # LightGBM's threads crawl when they share cores
            "silence_logs": logging.CRITICAL,
            **common,
        }
        with (
            dask.config.set(_SETTINGS, temporary_directory=folder),
            SpecCluster(
                scheduler={"cls": _Scheduler, "options": {"port": 0, "dashboard": False, **common}},
                workers={
                    number: {"cls": Nanny, "options": worker}
                    for number in range(min(count, most or count))
                },
                security=security,
                silence_logs=logging.CRITICAL,
            ) as cluster,
        ):
            yield cluster
