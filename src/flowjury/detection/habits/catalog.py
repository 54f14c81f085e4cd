"""The habits that `habits.toml` declares."""

import functools
from pathlib import Path
from typing import Literal

from pydantic import Field

from flowjury.core.config import read_settings
from flowjury.core.strict import Strict
from flowjury.flows.batch import CONN


class HabitSource(Strict):
    """The records of `event` that show a habit. host: the end whose habit it is."""

    event: str = CONN
    when: str
    host: Literal["src", "dst"] = "src"
    key: tuple[str, ...] = ()  # if not the habit's


class Habit(Strict):
    """key: the columns that tell its instances apart.
    like: the habit whose sources it shares.
    most: the keys that are kept, a power of two.
    least_times: the occasions that make a key habitual. Each hour is one, and so is a new party.
    size, least_size: a number that is summed over an hour, and the least that counts as usual.
    role: it quiets alarms, so the source of an alarm loses it, unless `despite` has that kind.
    """

    key: tuple[str, ...]
    sources: tuple[HabitSource, ...] = Field((), alias="from")
    like: str = ""
    most: int = 1 << 14
    least_times: int = 1
    size: str = ""
    least_size: float = 1
    role: bool = False
    despite: tuple[str, ...] = ()


class _File(Strict):
    habit: dict[str, Habit]


@functools.cache
def built_in() -> dict[str, Habit]:
    habits = read_settings(Path(__file__).with_name("habits.toml"), _File).habit
    return {
        name: habit.model_copy(update={"sources": habits[habit.like or name].sources})
        for name, habit in habits.items()
    }
