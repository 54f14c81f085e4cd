"""Registered domains by the Public Suffix List, matched on hashes that run right to left."""

import functools
from importlib import resources

import numpy as np

from flowjury.core.lru_table import mix
from flowjury.kernel import kernel

DOT = ord(".")

_STAR, _BANG, _NEWLINE = b"*!\n"
_RULE_SLOTS = 1 << 15
_LONGEST_RULE = 6  # labels


@functools.cache
def suffix_rules() -> np.ndarray:
    """A hash set of the list's rules, each hashed as it is written."""
    text = resources.files("publicsuffixlist").joinpath("public_suffix_list.dat").read_text("utf-8")
    lines = (line.strip() for line in text.splitlines())
    rules = [_ascii(line) for line in lines if line and not line.startswith("//")]
    table = np.zeros(max(_RULE_SLOTS, 2 << len(rules).bit_length()), np.int64)
    _insert(np.frombuffer(bytearray(b"\n" + b"\n".join(rules)), np.uint8), table)
    return table


def registered_domain(name: str) -> str:
    """
    >>> registered_domain("www.example.co.uk")
    'example.co.uk'
    """
    spelling = bytearray(name.encode())
    start = domain_start(np.frombuffer(spelling, np.uint8), len(spelling), suffix_rules())
    return spelling[start:].decode()


def _ascii(rule: str) -> bytes:
    if rule.isascii():
        return rule.encode()
    labels = rule.split(".")
    return b".".join(s.encode() if s.isascii() else b"xn--" + s.encode("punycode") for s in labels)


@kernel(inline=True)
def _position(table: np.ndarray, key: int) -> int:
    at = key & (len(table) - 1)
    while table[at] and table[at] != key:
        at = (at + 1) & (len(table) - 1)
    return at


@kernel
def _insert(text: np.ndarray, table: np.ndarray) -> None:
    key = 0
    for at in range(len(text) - 1, -1, -1):
        if text[at] == _NEWLINE:
            table[_position(table, key)], key = key, 0
        else:
            key = mix(key, text[at])


@kernel
def has_listed_top_level(name: np.ndarray, length: int, rules: np.ndarray) -> bool:
    key, at = 0, length - 1
    while at >= 0 and name[at] != DOT:
        key, at = mix(key, name[at]), at - 1
    return rules[_position(rules, key)] != 0


@kernel
def domain_start(name: np.ndarray, length: int, rules: np.ndarray) -> int:
    """Where the registered domain starts in a lower-case name. 0 if there is nothing before it."""
    key = labels = 0
    suffix_labels = 1
    for at in range(length - 1, -1, -1):
        key = mix(key, name[at])
        if at and name[at - 1] != DOT:
            continue
        labels += 1
        if rules[_position(rules, mix(key, _BANG))]:
            suffix_labels = labels - 1
            break
        if rules[_position(rules, mix(mix(key, DOT), _STAR))]:
            suffix_labels = labels + 1
        elif rules[_position(rules, key)]:
            suffix_labels = labels
        if labels == _LONGEST_RULE:
            break
    for at in range(length - 1, -1, -1):
        if name[at] == DOT:
            if suffix_labels == 0:
                return at + 1
            suffix_labels -= 1
    return 0
