"""A list of nodes, each fed by earlier ones, and the threads that run it."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from flowjury.scoring.nodes.base import Node, require

INPUT = 0
MAX_CELLS = 1 << 22  # in all the matrices of one chunk of rows
CHUNK_ROWS = 4096


class Step(NamedTuple):
    node: Node
    inputs: tuple[int, ...]


def available_threads() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_chunks(
    work: Callable[[slice], None], rows: int, size: int = CHUNK_ROWS, threads: int | None = None
) -> None:
    """Call `work` for each slice of `size` rows, on every core by default."""
    chunks = [slice(start, start + size) for start in range(0, rows, size)]
    if len(chunks) == 1:
        work(chunks[0])
    else:
        with ThreadPoolExecutor(threads or available_threads()) as pool:
            list(pool.map(work, chunks))


class Graph:
    """Matrix 0 is the input, matrix `i` comes from the `i`th node, and the last is the result.

    >>> from flowjury.scoring.nodes.columns import Select
    >>> graph = Graph(columns=3)
    >>> graph.add(Select(columns=[2, 0]), INPUT)
    1
    >>> graph.run(np.array([[5.0, 6.0, 7.0]]))
    array([[7., 5.]])
    """

    def __init__(self, columns: int) -> None:
        self.steps: list[Step] = []
        self.widths = [columns]
        self._cells = columns

    def add(self, node: Node, *inputs: int) -> int:
        """Check a node against its inputs, append it, and return the number of its matrix."""
        require(inputs, "it has no input")
        require(all(0 <= i < len(self.widths) for i in inputs), "an input is not an earlier node")
        width = node.width([self.widths[i] for i in inputs])
        require(width > 0, "it has no output")
        require(self._cells + width <= MAX_CELLS, "the model is too wide")
        self.steps.append(Step(node, inputs))
        self.widths.append(width)
        self._cells += width
        return len(self.steps)

    def run(self, rows: np.ndarray, threads: int | None = None) -> np.ndarray:
        return self.run_chunks(rows.__getitem__, len(rows), threads)

    def run_chunks(
        self,
        read: Callable[[slice], np.ndarray],
        rows: int,
        threads: int | None = None,
        outputs: Sequence[int] = (-1,),
    ) -> np.ndarray:
        """Score `rows` rows, which `read` supplies a slice at a time, on every core by default.

        The result has the matrices that `outputs` names, side by side.
        """
        result = np.empty((rows, sum(self.widths[output] for output in outputs)))

        def score(chunk: slice) -> None:
            matrices = self._evaluate(read(chunk))
            np.concatenate([matrices[output] for output in outputs], axis=1, out=result[chunk])

        in_chunks(score, rows, min(CHUNK_ROWS, MAX_CELLS // self._cells), threads)
        return result

    def _evaluate(self, rows: np.ndarray) -> list[np.ndarray]:
        require(rows.shape[1:] == (self.widths[INPUT],), f"expected {self.widths[INPUT]} columns")
        matrices = [np.require(rows, np.float64, ["C", "A", "W"])]
        with np.errstate(all="ignore"):
            for node, inputs in self.steps:
                matrices.append(node.apply([matrices[i] for i in inputs]))
        return matrices


def run_nodes(rows: np.ndarray, *nodes: Node, threads: int | None = None) -> np.ndarray:
    """Pass rows through nodes, each fed by the one before."""
    graph = Graph(rows.shape[1])
    for source, node in enumerate(nodes):
        graph.add(node, source)
    return graph.run(rows, threads)
