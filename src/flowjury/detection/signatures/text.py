"""What a predicate can do with text and addresses. Patterns run in Polars, in linear time."""

import functools
import ipaddress
import re
import secrets
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from flowjury.detection.signatures.injection import bits_of, injects, techniques_in
from flowjury.detection.signatures.latest import TEXT
from flowjury.flows.addresses import within
from flowjury.kernel import kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols.text_ids import text_ids
from flowjury.readers.text.addresses import parse_addresses

__all__ = ["CHANGES", "TESTS", "Addresses", "changed", "holds", "length", "networks", "text_ids"]

Test = Callable[[pl.Series], pl.Series]

_PERCENT, _PLUS, _SPACE, _QUESTION_MARK = b"%+ ?"
_HEX = np.array([int(chr(b), 16) if chr(b) in "0123456789abcdefABCDEF" else -1 for b in range(256)])
_FIRST_NON_ASCII = 0x80
_SALT = secrets.token_hex(16)
# Unicode's classes are slow to compile, and its word boundary sends a search down a slow path.
_ASCII = {r"\b": r"(?-u:\b)", r"\w": "[[:word:]]", r"\d": "[0-9]", r"\s": "[[:space:]]"}


def holds(test: Test, column: pl.Series) -> np.ndarray:
    """For a list, whether the test holds for any of its texts."""
    if column.dtype != pl.List:
        return test(column).fill_null(False).to_numpy()
    lengths = column.list.len().fill_null(0).to_numpy()
    passed = holds(test, column.filter(lengths > 0).explode())
    return np.bincount(np.repeat(np.arange(len(column)), lengths), passed, len(column)) > 0


def injected(
    techniques: Sequence[str], column: pl.Series, once: Callable[..., np.ndarray]
) -> np.ndarray:
    """As `injects`. All techniques are sought in one go, and `once` keeps them with the batch."""
    if column.dtype == pl.List:
        return holds(injects(techniques), column)
    return once(lambda: techniques_in(column)) & bits_of(techniques) > 0


def changed(change: Test, column: pl.Series) -> pl.Series:
    """A list is changed as its texts on lines of their own."""
    if column.dtype != pl.List:
        return change(column)
    return change(column.list.join("\n")).str.split("\n")


def _equals(values: Sequence[str]) -> Test:
    wanted = pl.Series(values).implode()
    return lambda column: column.is_in(wanted)


def _contains(values: Sequence[str]) -> Test:
    if len(values) == 1:
        return lambda column: column.str.contains(values[0], literal=True)
    return lambda column: column.str.contains_any(list(values))


@functools.lru_cache(4096)
def _compile(pattern: str) -> None:
    pl.Series([""]).str.contains(pattern)


def _matches(patterns: Sequence[str]) -> Test:
    patterns = [re.sub(r"\\.", lambda m: _ASCII.get(m[0], m[0]), each) for each in patterns]
    pattern = "|".join(f"(?:{each})" for each in patterns)
    try:
        for each in (*patterns, pattern):
            _compile(each)
    except pl.exceptions.PolarsError as error:
        cause = next((line for line in str(error).splitlines() if line.startswith("error")), "")
        raise ValueError(
            f"cannot use the pattern {each[:60]!r} ({cause or 'too large'})"
        ) from error
    return lambda column: column.str.contains(pattern)


def _either(values: Sequence[str]) -> str:
    return "|".join(map(pl.escape_regex, values))


def _under(domains: Sequence[str]) -> Test:
    endings = [f".{domain.lower().strip('.')}\0" for domain in domains]

    def test(column: pl.Series) -> pl.Series:
        name = "." + pl.first().str.to_lowercase().str.strip_suffix(".") + "\0"
        return column.to_frame().select_seq(name.str.contains_any(endings)).to_series()

    return test


def _within(values: Sequence[str]) -> Test:
    wanted = networks(values)
    return lambda column: pl.Series(Addresses.parse(column).inside(wanted))


TESTS: dict[str, Callable[[Sequence[str]], Test]] = {
    "equals": _equals,
    "contains": _contains,
    "startswith": lambda values: _matches([f"^(?:{_either(values)})"]),
    "endswith": lambda values: _matches([f"(?:{_either(values)})$"]),
    "matches": _matches,
    "under": _under,
    "within": _within,
    "injects": injects,
}


def _decoded(column: pl.Series) -> pl.Series:
    """Percent-escapes and `+` as a web server reads them. A byte beyond ASCII reads as `?`."""
    rows = column.str.contains("[%+]").arg_true()
    if not len(rows):
        return column
    text = np.frombuffer(bytearray(column[rows].str.join("\0").item(), "utf-8"), np.uint8)
    plain = text[: _unescape(text)].tobytes().decode()
    return column.clone().scatter(rows, pl.Series([plain]).str.split("\0").explode())


@kernel
def _unescape(text: np.ndarray) -> int:
    """In place. Returns the new length. NULs part the texts, so an escaped one becomes a space."""
    at = length = 0
    while at < len(text):
        byte, at = u8(text, at), at + 1
        if byte == _PERCENT and at + 2 <= len(text):
            high, low = _HEX[u8(text, at)], _HEX[u8(text, at + 1)]
            if high >= 0 and low >= 0:
                byte, at = high * 16 + low or _SPACE, at + 2
                byte = byte if byte < _FIRST_NON_ASCII else _QUESTION_MARK
        elif byte == _PLUS:
            byte = _SPACE
        text[length], length = byte, length + 1
    return length


CHANGES: dict[str, Test] = {"lower": lambda column: column.str.to_lowercase(), "decoded": _decoded}


def secret_ids(column: pl.Series) -> np.ndarray:
    """Ids for this process alone. A sensor saves counts, which must not confirm a guess."""
    texts = column.list.join("\n") if column.dtype == pl.List else column
    return text_ids(_SALT + texts.replace("", None))


def length(column: pl.Series) -> np.ndarray:
    lengths = column.list.len() if column.dtype == pl.List else column.str.len_chars()
    return lengths.cast(pl.Float64).to_numpy()


def packed(column: pl.Series) -> np.ndarray:
    """The start of each text, as `Latest` keeps it. What is not printable ASCII reads as `?`."""
    short = column.fill_null("").str.head(TEXT.itemsize).str.replace_all("[^ -~]", "?")
    return np.frombuffer(short.str.pad_end(TEXT.itemsize, "\0").str.join("").item().encode(), TEXT)


def unpacked(texts: np.ndarray) -> pl.Series:
    return pl.Series(texts).cast(pl.String).str.strip_chars_end("\0").replace("", None)


class Addresses(NamedTuple):
    high: np.ndarray
    low: np.ndarray
    known: np.ndarray

    @classmethod
    def parse(cls, column: pl.Series) -> "Addresses":
        return cls(*parse_addresses(column.fill_null("")))

    def inside(self, networks: Sequence[Any]) -> np.ndarray:
        found = np.zeros(len(self.known), bool)
        for network in networks:
            found |= within(self.high, self.low, network)
        return found & self.known

    def same_as(self, other: "Addresses") -> np.ndarray:
        return (self.high == other.high) & (self.low == other.low)


def networks(values: Sequence[str]) -> list[Any]:
    return [ipaddress.ip_network(value.strip(), strict=False) for value in values]
