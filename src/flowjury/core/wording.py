"""Wording that messages in every package share."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "port"), counted(1000, "port")
    ('1 port', '1,000 ports')
    """
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(items: Sequence[object], most: int = 12, total: int | None = None) -> str:
    """The first few items, and a count of the rest. `total` is for a list that is already cut.

    >>> listed("abc"), listed("abc", 2), listed([80], total=1500)
    ('a, b, c', 'a, b and 1 more', '80 and 1,499 more')
    """
    shown = items[:most]
    more = (len(items) if total is None else total) - len(shown)
    return ", ".join(map(str, shown)) + (f" and {more:,} more" if more > 0 else "")
