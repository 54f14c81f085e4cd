"""Shapes of multilayer perceptrons, the space of them, and the distance between two."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

ACTIVATIONS = ("relu", "tanh", "logistic")
MIN_WIDTH = 8
_DOUBLINGS_PER_EDIT = 4


class Architecture(NamedTuple):
    widths: tuple[int, ...]  # of the hidden layers
    activation: str

    def __str__(self) -> str:
        return f"{'-'.join(map(str, self.widths))} {self.activation}"


def edit_distance(first: Architecture, second: Architecture) -> float:
    """The cheapest way to turn one into the other.

    Adding a layer, removing one or changing the activation costs 1. Doubling or halving a layer
    costs a quarter.

    >>> edit_distance(Architecture((64, 16), "relu"), Architecture((8, 64, 32), "relu"))
    1.25
    """
    return _layer_edits(first.widths, second.widths) + (first.activation != second.activation)


@functools.lru_cache(1 << 16)
def _layer_edits(first: tuple[int, ...], second: tuple[int, ...]) -> float:
    if not first or not second:
        return len(first) + len(second)
    resize = abs(math.log2(first[0] / second[0])) / _DOUBLINGS_PER_EDIT
    return min(
        resize + _layer_edits(first[1:], second[1:]),
        1 + _layer_edits(first[1:], second),
        1 + _layer_edits(first, second[1:]),
    )


@dataclass(frozen=True)
class Space:
    """Up to `max_depth` hidden layers, each a power of two wide, and one activation."""

    max_depth: int
    max_width: int

    @property
    def widths(self) -> list[int]:
        return [MIN_WIDTH << n for n in range((int(self.max_width) // MIN_WIDTH).bit_length())]

    def draw(self, random: np.random.RandomState) -> Architecture:
        """Every depth is as likely as any other."""
        widths = random.choice(self.widths, random.randint(self.max_depth) + 1)
        return Architecture(tuple(widths.tolist()), ACTIVATIONS[random.randint(len(ACTIVATIONS))])

    def neighbours(self, architecture: Architecture) -> list[Architecture]:
        """All that differ from it in one layer, or in the activation."""
        widths, activation = architecture
        found = [Architecture(widths, other) for other in ACTIVATIONS]
        found += [Architecture(edited, activation) for edited in self._edits(widths)]
        fitting = (each for each in found if 1 <= len(each.widths) <= self.max_depth)
        return [each for each in dict.fromkeys(fitting) if each != architecture]

    def _edits(self, widths: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        for layer in range(len(widths) + 1):
            before, after = widths[:layer], widths[layer + 1 :]
            yield before + after
            for width in self.widths:
                yield (*before, width, *after)
                yield (*before, width, *widths[layer:])
