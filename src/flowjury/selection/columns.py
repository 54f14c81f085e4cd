"""Polars, pandas or NumPy input as one float matrix, with nominal values as codes.

Text columns are nominal. A Polars Enum or a pandas category keeps its declared values in their
order, as an ARFF header does; other text columns take their distinct values, sorted. Missing
values, infinities and values unseen in training are NaN.

Every estimator that calls `encode` also accepts its result, so an ensemble encodes once and passes
the same `Encoded` to all its members. They then share whatever is `derived` from it, such as the
sort order of each column. Resampling by weight keeps that; taking rows does not.
"""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_sample_weight,
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from flowjury.scoring.nodes.columns import Encode

Result = TypeVar("Result")
Levels = tuple[str, ...] | None

WORTH_THREADS = 1_000_000  # cells of a table: about the 10 ms at which joblib looks for results


@dataclass(frozen=True)
class Columns:
    """What the columns of an encoded table mean."""

    names: tuple[str, ...] | None  # None when the input had no names
    levels: tuple[Levels, ...]  # code i of a nominal column is levels[i]; None if numeric

    @property
    def labels(self) -> tuple[str, ...]:
        """The names, or x0, x1 and so on."""
        return self.names or tuple(f"x{j}" for j in range(len(self.levels)))

    @property
    def cardinality(self) -> np.ndarray:
        """The number of values of each nominal column, and 0 for each numeric one."""
        return np.array([len(levels or ()) for levels in self.levels], dtype=np.int64)

    def select(self, indexes: Sequence[int] | np.ndarray) -> "Columns":
        names = self.names and tuple(self.names[j] for j in indexes)
        return Columns(names, tuple(self.levels[j] for j in indexes))


class Encoded:
    """A float64 matrix in column-major order, with its `Columns`. Never write to `values`.

    >>> table = as_encoded(pl.DataFrame({"proto": ["udp", "tcp", None], "bytes": [1, 2, 3]}))
    >>> table.columns.levels
    (('tcp', 'udp'), None)
    >>> table[1:].values.tolist()
    [[0.0, 2.0], [nan, 3.0]]
    """

    ndim = 2

    def __init__(self, values: np.ndarray, columns: Columns) -> None:
        self.values = np.asfortranarray(values, dtype=np.float64)
        self.columns = columns
        self.shape = self.values.shape
        self._derived: dict[Callable[..., Any], Any] = {}
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoded, (self.values, self.columns)

    def __getitem__(self, rows: Any) -> "Encoded":
        """Some rows, by slice, mask or indexes. scikit-learn's `[rows, ...]` works too."""
        if isinstance(rows, tuple) and rows[1:] == (...,):
            rows = rows[0]
        return Encoded(self.values.T.take(np.arange(len(self))[rows], axis=1).T, self.columns)

    def select(self, indexes: Sequence[int] | np.ndarray) -> "Encoded":
        """Some columns, by index."""
        return Encoded(self.values.T.take(indexes, axis=0).T, self.columns.select(indexes))

    def derived(self, compute: Callable[..., Result], *aids: Any) -> Result:
        """`compute(self, *aids)`, worked out once. The aids must not change the result."""
        with self._lock:
            if compute not in self._derived:
                self._derived[compute] = compute(self, *aids)
            return self._derived[compute]


def in_threads(
    job: Callable[[Any], Result], items: Iterable[Any], n_jobs: int | None, cells: int
) -> list[Result]:
    """`job` of each item, in order. Kernels release the GIL. `cells` is about how much all read."""
    if cells < WORTH_THREADS:
        return list(map(job, items))
    return Parallel(n_jobs or 1, backend="threading")(map(delayed(job), items))


def thread_count(n_jobs: int | None) -> int:
    with parallel_config("threading"):  # the default backend counts one in a cluster's worker
        return effective_n_jobs(n_jobs or 1)


def require_choice(name: str, given: object, choices: Collection[str]) -> None:
    if given not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {given!r}.")


def whole_rows(rows: np.ndarray) -> np.ndarray:
    """Each row as one value that can be sorted and compared. Adding 0 makes -0 equal to 0."""
    return np.ascontiguousarray(rows + 0).view(f"V{rows[0].nbytes}").ravel()


def as_encoded(X: Any, columns: Columns | None = None) -> Encoded:
    """Encode a table, by the given columns or else by its own."""
    if isinstance(X, Encoded):
        return X if columns is None or columns == X.columns else _recode(X, columns)
    return _encode_source(_source(X), _names(X), columns)


def encode(estimator: Any, X: Any, *, reset: bool) -> Encoded:
    """Validate and encode an estimator's input.

    With `reset`, as in `fit`, set `columns_`, `n_features_in_` and `feature_names_in_`.
    Without it, check the input against them.
    """
    if not reset:
        check_is_fitted(estimator, "columns_")
    known = None if reset else estimator.columns_
    if isinstance(X, Encoded):
        names = X.columns.names
        header = pl.DataFrame(schema=names) if names else X.values[:0]
        validate_data(estimator, header, reset=reset, skip_check_array=True)
        table = as_encoded(X, known)
    else:
        source = _source(X, estimator)
        header = X if hasattr(X, "columns") else np.empty((0, source.shape[1]))
        validate_data(estimator, header, reset=reset, skip_check_array=True)
        table = _encode_source(source, _names(X), known)
    if reset:
        estimator.columns_ = table.columns
    return table


def encode_training(
    estimator: Any, X: Any, y: Any, sample_weight: Any = None
) -> tuple[Encoded, np.ndarray, np.ndarray]:
    """The table, each row's index into `classes_` (which this sets) and each row's weight.

    Classes are sorted. Text labels are slow to sort, so give an ensemble's members the indexes.
    """
    table = encode(estimator, X, reset=True)
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    estimator.classes_, target = encode_target(y)
    check_consistent_length(table.values, target)
    weights = _check_sample_weight(
        sample_weight, table.values, dtype=np.float64, ensure_non_negative=True
    )
    return table, target, np.require(weights, requirements=["C", "W"])


def encode_target(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes that occur, and each row's index into them."""
    if isinstance(y, pl.Series) and y.null_count():
        raise ValueError("Input y contains missing labels.")
    if isinstance(y, pl.Series) and _is_text(y):
        classes = y.unique().cast(pl.String).sort().to_list()
        return np.array(classes, dtype=object), _codes(y, tuple(classes)).astype(np.int32)
    y = column_or_1d(y, warn=True)
    if y.dtype.kind in "iu" and len(y) and y.min() >= 0 and y.max() < len(y):
        occurs = np.bincount(y.astype(np.intp, copy=False)) > 0
        return np.flatnonzero(occurs).astype(y.dtype), (occurs.cumsum(dtype=np.int32) - 1)[y]
    y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(y)
    found, target = np.unique(y, return_inverse=True)
    return found, target.astype(np.int32)


def declared_classes(y: Any) -> list[Any]:
    """The values of a Polars Enum or a pandas category, in order. Other labels declare none."""
    dtype: Any = getattr(y, "dtype", None)
    declares = isinstance(dtype, pl.Enum) or getattr(dtype, "name", None) == "category"
    return list(dtype.categories) if declares else []


def as_array(X: Any, estimator: Any = None) -> np.ndarray:
    """A checked matrix. In a list of rows that has text, numbers stay numbers."""
    if not sparse.issparse(X) and not isinstance(X, np.ndarray):
        plain = np.asarray(X)
        X = np.asarray(X, dtype=object) if plain.dtype.kind in "US" else plain
    return check_array(X, dtype=None, ensure_all_finite=False, estimator=estimator, input_name="X")


def _names(X: Any) -> tuple[str, ...] | None:
    names = tuple(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def _source(X: Any, estimator: Any = None) -> np.ndarray | pl.DataFrame:
    """A numeric matrix, or else a Polars frame."""
    if isinstance(X, pl.DataFrame) or hasattr(X, "iloc"):
        if len(X.shape) != 2 or 0 in X.shape:
            raise ValueError(f"Expected a table with rows and columns, got shape {X.shape}.")
        if isinstance(X, pl.DataFrame):
            return X
        return pl.DataFrame({f"x{j}": _from_pandas(X.iloc[:, j]) for j in range(X.shape[1])})
    X = as_array(X, estimator)
    if X.dtype.kind not in "OUST":
        return X
    return pl.DataFrame({f"x{j}": _from_objects(X[:, j].tolist()) for j in range(X.shape[1])})


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype.name == "category":
        levels = [str(level) for level in column.cat.categories]
        choices = pl.Series([*levels, None], dtype=pl.Enum(levels))
        return choices.gather(column.cat.codes.to_numpy().astype(np.int64))
    if column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(dtype=np.float64, na_value=np.nan))
    return _from_objects(column.to_numpy(dtype=object, na_value=None).tolist())


def _from_objects(cells: list[Any]) -> pl.Series:
    if any(isinstance(cell, str | bytes) for cell in cells):
        return pl.Series([_text(cell) for cell in cells], dtype=pl.String)
    return pl.Series(np.array(cells, dtype=np.float64))


def _text(cell: Any) -> str | None:
    if cell is None or cell != cell:
        return None
    return cell.decode() if isinstance(cell, bytes) else str(cell)


def _is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _levels(column: pl.Series) -> Levels:
    if isinstance(column.dtype, pl.Enum):
        return tuple(column.dtype.categories)
    if _is_text(column):
        return tuple(column.drop_nulls().unique().cast(pl.String).sort())
    return None


def _codes(column: pl.Series, levels: tuple[str, ...]) -> np.ndarray:
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if column.dtype != pl.Enum(levels):
        column = column.cast(pl.String).cast(pl.Enum(levels), strict=False)
    return column.to_physical().cast(pl.Float64).to_numpy()


def _numbers(column: pl.Series, label: str) -> np.ndarray:
    numeric = column.dtype.is_numeric() or column.dtype == pl.Boolean
    if not numeric and column.null_count() < len(column):
        raise ValueError(f"Column {label} must hold numbers, not {column.dtype}.")
    return column.cast(pl.Float64).to_numpy()


def _encode_source(
    source: np.ndarray | pl.DataFrame, names: tuple[str, ...] | None, columns: Columns | None
) -> Encoded:
    if isinstance(source, np.ndarray) and not (columns and columns.cardinality.any()):
        table = Encoded(source, columns or Columns(names, (None,) * source.shape[1]))
    else:
        frame = pl.DataFrame(source, orient="row") if isinstance(source, np.ndarray) else source
        columns = columns or Columns(names, tuple(map(_levels, frame)))
        table = Encoded(np.empty(frame.shape, order="F"), columns)
        described = zip(frame, columns.levels, columns.labels, strict=True)
        for j, (column, levels, label) in enumerate(described):
            cells = _numbers(column, label) if levels is None else _codes(column, levels)
            table.values[:, j] = cells
    infinite = [j for j, column in enumerate(table.values.T) if np.isinf(column).any()]
    if infinite and isinstance(source, np.ndarray) and np.may_share_memory(source, table.values):
        table = Encoded(table.values.copy(order="F"), table.columns)
    for j in infinite:
        table.values[np.isinf(table.values[:, j]), j] = np.nan
    return table


def _recode(table: Encoded, columns: Columns) -> Encoded:
    """The same rows under another table's codes."""
    values = table.values.copy(order="F")
    for j, (old, new) in enumerate(zip(table.columns.levels, columns.levels, strict=True)):
        if old == new:
            continue
        if old is None or new is None:
            raise ValueError(f"Column {columns.labels[j]} is nominal in one table only.")
        codes = _codes(pl.Series([*old, None], dtype=pl.String), new)
        values[:, j] = codes[np.nan_to_num(values[:, j], nan=len(old)).astype(np.intp)]
    return Encoded(values, columns)


def indicators(table: Encoded, max_categories: int = 100) -> Encode:
    """The numeric columns, then an indicator for each common value of each nominal one."""
    nominal = table.columns.cardinality > 0
    outputs = [(column, -1) for column in np.flatnonzero(~nominal)]
    for column in np.flatnonzero(nominal):
        values = table.values[:, column]
        counts = np.bincount(values[~np.isnan(values)].astype(np.intp), minlength=1)
        common = np.argsort(-counts, kind="stable")[: max(1, np.count_nonzero(counts))]
        outputs += [(column, code) for code in np.sort(common[:max_categories])]
    columns, codes = np.array(outputs).T
    return Encode(columns=columns, codes=codes)
