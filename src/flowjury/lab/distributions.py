"""Seeded choices of the shapes that traffic has."""

import math
import random
from ipaddress import ip_network
from typing import TypeVar

Value = TypeVar("Value", int, str, bytes)

WORDS = (
    *("mail", "news", "shop", "cloud", "photo", "bank", "city", "travel", "game", "data", "maps"),
    *("video", "books", "music", "sport", "food", "home", "tech", "daily", "market", "social"),
)


class Rng(random.Random):
    def spread(self, low: float, high: float) -> float:
        """A number between two bounds, with every order of magnitude as likely."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def size(self, low: int, high: int) -> int:
        return round(self.spread(low, high))

    def chance(self, share: float) -> bool:
        return self.random() < share

    def maybe(self, share: float, value: Value) -> Value:
        """The value by that chance, or else 0 or empty text."""
        return value if self.chance(share) else type(value)()

    def rank(self, count: int) -> int:
        """An index below `count`, by Zipf's law: a few are popular and most are rare."""
        return min(int(self.spread(1, count + 1)), count) - 1

    def port(self) -> int:
        return self.randint(1024, 65000)

    def address(self, block: str) -> str:
        """An address of the block that does not end in 0 or 255."""
        network = ip_network(block)
        index = self.randrange(network.num_addresses) & ~0xFF
        return str(network[index + self.randint(2, 254)])

    def word(self, length: int, letters: str = "abcdefghijklmnopqrstuvwxyz0123456789") -> str:
        return "".join(self.choices(letters, k=length))
