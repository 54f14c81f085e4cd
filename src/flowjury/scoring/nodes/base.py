"""What every node is, and the array types and checks that nodes are declared with."""

import functools
from abc import abstractmethod
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict


def require(condition: object, cause: str) -> None:
    if not condition:
        raise ValueError(cause)


def _frozen(array: np.ndarray, dtype: str, dimensions: int) -> np.ndarray:
    require(array.ndim == dimensions, f"must have {dimensions} dimensions")
    # One layout for every array, so that each kernel compiles once.
    view = np.require(array, dtype, ["C", "A"]).view()
    view.flags.writeable = False
    return view


def _reals(values: Any, dimensions: int, finite: bool = True) -> np.ndarray:
    array = np.asarray(values)
    require(array.dtype.kind in "fiub", "must hold numbers")
    require(not finite or np.isfinite(array).all(), "must be finite")
    return _frozen(array, "<f8", dimensions)


def _indexes(values: Any) -> np.ndarray:
    array = np.asarray(values)
    require(array.dtype.kind in "iub" or not array.size, "must hold whole numbers")
    require(((array >= -1) & (array < 2**31)).all(), "is out of range")
    return _frozen(array, "<i4", 1)


Vector = Annotated[np.ndarray, BeforeValidator(functools.partial(_reals, dimensions=1))]
Matrix = Annotated[np.ndarray, BeforeValidator(functools.partial(_reals, dimensions=2))]
Limits = Annotated[  # may be infinite
    np.ndarray, BeforeValidator(functools.partial(_reals, dimensions=1, finite=False))
]
Indexes = Annotated[np.ndarray, BeforeValidator(_indexes)]  # -1 stands for "none"


def require_within(indexes: np.ndarray, size: int, name: str) -> None:
    require(((indexes >= 0) & (indexes < size)).all(), f"an index in {name} is out of range")


def require_length(size: int, **arrays: np.ndarray) -> None:
    for name, array in arrays.items():
        require(len(array) == size, f"{name} has {len(array)} entries, not {size}")


def require_trees(roots: np.ndarray, child: np.ndarray, branches: np.ndarray) -> None:
    """Each node is a root or has one parent, which comes before it. So every descent ends."""
    size = len(child)
    inner = np.flatnonzero(branches)
    first, counts = child[inner].astype(np.int64), branches[inner].astype(np.int64)
    require_within(roots, size, "roots")
    require((counts > 0).all(), "a node has a negative number of branches")
    require(((first > inner) & (first + counts <= size)).all(), "a child is out of range")
    edges = np.bincount(first, minlength=size + 1) - np.bincount(first + counts, minlength=size + 1)
    parents = edges.cumsum()[:size] + np.bincount(roots, minlength=size)
    require(size and (parents == 1).all(), "the nodes do not form trees")


class Node(BaseModel):
    """A function from matrices to a matrix. All are C-ordered float64, with NaN for missing."""

    model_config = ConfigDict(
        arbitrary_types_allowed=True,
        allow_inf_nan=False,
        defer_build=True,
        extra="forbid",
        frozen=True,
    )

    @abstractmethod
    def width(self, widths: list[int]) -> int:
        """The columns that come out, given those that go in. ValueError if anything is amiss."""

    @abstractmethod
    def apply(self, inputs: list[np.ndarray]) -> np.ndarray:
        """The output. The inputs have widths that `width` accepted, and are left unchanged."""


def only(widths: list[int]) -> int:
    require(len(widths) == 1, "it takes one input")
    return widths[0]
