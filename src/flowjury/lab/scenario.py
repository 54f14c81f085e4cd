"""What a run should hold. A scenario names behaviour, and never an address or a command."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from flowjury.core.config import read_settings
from flowjury.core.strict import Strict
from flowjury.errors import InputError
from flowjury.lab.catalog import ACTIVITIES, ATTACKS

BUILT_IN = {
    path.stem: path for path in sorted(Path(__file__).with_name("scenarios").glob("*.toml"))
}
MOST_SECONDS = 4 * 3600
MOST_ACTORS = 400


class Attack(Strict):
    """One attack, of the type `play`. What is left out is drawn from the seed."""

    play: str
    pace: Literal["fast", "slow"] | None = None
    origin: Literal["inside", "outside"] | None = None
    actor: str | None = None  # attacks with one actor come from one host, at one victim
    start: float | None = Field(None, ge=0, le=MOST_SECONDS)
    seconds: float | None = Field(None, ge=1, le=MOST_SECONDS)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.play not in ATTACKS:
            raise ValueError(f"{self.play!r} is no play; choose from {', '.join(ATTACKS)}")
        if self.origin and self.origin not in ATTACKS[self.play].origins:
            raise ValueError(f"{self.play} cannot come from {self.origin}")
        return self


class Scenario(Strict):
    seconds: float = Field(ge=5, le=MOST_SECONDS)
    seed: int = Field(1, ge=0)
    slow: float = Field(1, ge=1, le=100)
    max_packets: int = Field(1_000_000, ge=100, le=20_000_000)
    snap_length: int = Field(1514, ge=96, le=1514)
    clients: int = Field(8, ge=2, le=60)
    servers: int = Field(2, ge=1, le=10)
    normal: dict[str, Annotated[int, Field(ge=0, le=MOST_ACTORS)]] = Field({})
    attack: list[Attack] = Field([], max_length=100)

    @field_validator("normal")
    @classmethod
    def _known(cls, normal: dict[str, int]) -> dict[str, int]:
        if unknown := [name for name in normal if name not in ACTIVITIES]:
            raise ValueError(f"{unknown[0]!r} is no activity; choose from {', '.join(ACTIVITIES)}")
        if sum(normal.values()) > MOST_ACTORS:
            raise ValueError(f"there may be {MOST_ACTORS} activities in all")
        return {name: count for name, count in normal.items() if count}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.normal and not self.attack:
            raise ValueError("nothing happens: add a [normal] table or an [[attack]]")
        for number, attack in enumerate(self.attack, 1):
            if (attack.start or 0) + (attack.seconds or 1) > self.seconds:
                raise ValueError(f"attack {number} does not fit in {self.seconds:g} seconds")
            if not self.origins(attack):
                raise ValueError(f"the actor {attack.actor!r} cannot be both inside and outside")
        return self

    def origins(self, attack: Attack) -> list[str]:
        """Where an attack can come from, given all else that its actor does."""
        shared = [a for a in self.attack if a is attack or (a.actor and a.actor == attack.actor)]
        allowed = [(a.origin,) if a.origin else ATTACKS[a.play].origins for a in shared]
        return [side for side in ("inside", "outside") if all(side in some for some in allowed)]


def read_scenario(name: str) -> Scenario:
    """A built-in scenario by its name, or else a file."""
    if name not in BUILT_IN and not Path(name).exists():
        raise InputError(name, f"is neither a file nor one of {', '.join(BUILT_IN)}")
    return read_settings(BUILT_IN.get(name, Path(name)), Scenario)
