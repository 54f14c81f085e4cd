"""The options that spread a command over a cluster. Dask is loaded only if one is asked for."""

import contextlib
import importlib.util
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated

import typer

from flowjury.errors import InputError

if TYPE_CHECKING:
    from flowjury.cluster.workers import Workers

Cluster = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS|local", help="Share the work among a Dask scheduler's workers."),
]
Sensors = Annotated[
    bool,
    typer.Option(
        "--sensors", help="Each INPUT is another sensor's: read them apart, side by side."
    ),
]


def workers_of(cluster: str, most: int | None = None) -> AbstractContextManager["Workers"]:
    """most: the workers that the job can keep busy."""
    if not importlib.util.find_spec("distributed"):
        raise InputError("--cluster", 'needs Dask: run `pip install ".[cluster]"` in the checkout')
    from flowjury.cluster.connection import connect

    return connect(cluster, most)


@contextlib.contextmanager
def fitting_on(cluster: Cluster) -> Iterator[None]:
    """Within the block, folds, members and search trials go to the cluster, if there is one."""
    from flowjury.learners import jobs

    with (
        contextlib.nullcontext() if cluster is None else workers_of(cluster) as workers,
        jobs.run_by(workers.map if workers else None),
    ):
        yield
