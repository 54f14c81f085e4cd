"""The frozen habits of a network, as a baseline's model file holds them."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, BaseModel, Field

from flowjury.scoring.nodes.base import Matrix, Node, require

# The columns of a habit's table. A key is a 64-bit hash, in two halves.
KEY_HIGH, KEY_LOW, AGE, TIMES, SIZE = range(5)
HALF = 1 << 32


def _as_table(rows: np.ndarray) -> np.ndarray:
    require(rows.shape[1] == SIZE + 1, "has the wrong width")
    require((rows >= 0).all() and (rows[:, :AGE] < HALF).all(), "is out of range")
    return rows


class Habits(BaseModel):
    """tables: by habit, a row for each key that was seen: the seconds from its last time to the end
        of the input, on how many occasions it was seen, and its largest size in an hour.
    events: the tables of events that were watched. Nothing in another is a first time.
    seconds: how long the input lasted.
    alarms_a_day: the budget for `anomaly` alarms, if there is one.
    """

    model_config = Node.model_config

    tables: dict[str, Annotated[Matrix, AfterValidator(_as_table)]] = Field({})
    events: tuple[str, ...] = ()
    seconds: float = Field(default=0, ge=0)
    alarms_a_day: float | None = Field(default=None, gt=0)


def keys_of(table: np.ndarray) -> np.ndarray:
    high, low = (table[:, half].astype(np.uint64) for half in (KEY_HIGH, KEY_LOW))
    return (high * HALF + low).view(np.int64)


def table_of(
    keys: np.ndarray, *, ages: np.ndarray, times: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    halves = np.divmod(np.ascontiguousarray(keys).view(np.uint64), HALF)
    return np.column_stack([*halves, ages, times, sizes])[np.argsort(keys)]
