"""Which parser a stream or a datagram is for, by its first bytes."""

import functools
import re
from collections.abc import Sequence

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import u8
from flowjury.protocols.cursor import MAX_PARSERS
from flowjury.protocols.declaration import CLIENT, EITHER, OVER_TCP, Parser
from flowjury.protocols.native import clear
from flowjury.protocols.stream.records import HEAD_BYTES, NO_PARSER, PATTERN_PORTS, WORD_BITS

_ATOM = re.compile(rb"(\[(?:\\.|[^]\\])+\]|\\x..|\\.|[^][(){}|*+?\\^$])(?:\{(\d+)\})?", re.DOTALL)


@functools.cache
def _allowed(atom: bytes, ignore_case: bool) -> list[int]:
    flags = re.DOTALL | (re.IGNORECASE if ignore_case else 0)
    return list(b"".join(re.findall(atom, bytes(range(256)), flags)))


def load_patterns(table: Record, parsers: Sequence[Parser]) -> None:
    """Fill a record of `PATTERNS`."""
    owned = [(n, pattern) for n, parser in enumerate(parsers, 1) for pattern in parser.patterns]
    for number, (parser, pattern) in enumerate(owned):
        atoms = [a for a, times in _ATOM.findall(pattern.start) for _ in range(int(times or 1))]
        if _ATOM.sub(b"", pattern.start) or not 0 < len(atoms) <= HEAD_BYTES:
            raise ValueError(f"{pattern.start!r} is not a row of 1 to {HEAD_BYTES} byte classes")
        word, bit = number // WORD_BITS, 1 << number % WORD_BITS
        table["words"] = word + 1
        table["over"][pattern.over, word] |= bit
        table["owned"][parser, word] |= bit
        table["ending"][word, len(atoms) - 1] |= bit
        for at, atom in enumerate(atoms):
            table["allowing"][word, at, _allowed(atom, pattern.ignore_case)] |= bit
        ports = [*pattern.ports, *[-1] * (PATTERN_PORTS - len(pattern.ports))]
        table["each"][number] = (parser, pattern.sender, len(atoms), pattern.weak, ports)


@kernel
def match(
    table: Record, stream: Record, over: int, data: np.ndarray, favoured: int
) -> tuple[int, int, bool]:
    """The best pattern or -1, a bit for each parser that matches, and whether more bytes may tell.

    Strong patterns go before weak ones, then those of `favoured` parsers, then longer ones.
    """
    best, best_rank, parsers, undecided = -1, 0, 0, False
    for word in range(table.words):
        alive, matched = table.over[over, word], 0
        for parser in range(MAX_PARSERS if stream.rejected else 0):
            if stream.rejected >> parser & 1:
                alive &= ~table.owned[parser, word]
        for at in range(min(len(data), HEAD_BYTES)):
            alive &= table.allowing[word, at, u8(data, at)]
            if not alive:
                break
            matched |= alive & table.ending[word, at]
        undecided |= alive & ~matched != 0
        number = word * WORD_BITS
        while matched:
            if matched & 1:
                pattern, usual = table.each[number], 0
                for place in range(PATTERN_PORTS):
                    if pattern.ports[place] in (stream.sides[0].end.port, stream.sides[1].end.port):
                        usual = 1
                rank = (1 - pattern.weak) << 1 | favoured >> pattern.parser & 1
                rank = rank << 8 | pattern.length << 1 | usual
                parsers |= 1 << pattern.parser
                if rank > best_rank:
                    best, best_rank = number, rank
            matched >>= 1
            number += 1
    return best, parsers, undecided


@kernel
def adopt(shared: Record, slot: Record, number: int, index: int) -> None:
    """Give the stream to the parser of the pattern that a side matched, or to that for no match."""
    stream = slot.stream
    clear(slot.state)
    stream.matched = index
    stream.sides[0].lost |= stream.searching
    stream.sides[1].lost |= stream.searching
    if number < 0:
        stream.parser = NO_PARSER if stream.described else shared.unknown
        return
    pattern = shared.patterns.each[number]
    stream.parser = pattern.parser
    if pattern.sender != EITHER:
        stream.client = index if pattern.sender == CLIENT else 1 - index


@kernel
def choose(shared: Record, slot: Record) -> bool:
    """Choose a TCP stream's parser, unless bytes that are yet to come could change the choice.

    The side that spoke first decides. If it matches weakly or not at all, the other side does.
    """
    stream, table = slot.stream, shared.patterns
    index = stream.first
    first, second = stream.sides[index], stream.sides[1 - index]
    best, parsers, undecided = match(table, stream, OVER_TCP, first.head[: first.head_size], 0)
    is_strong = best >= 0 and not table.each[best].weak
    if not second.head_size:
        awaits_peer = not is_strong and (best >= 0 or not stream.searching)
        if (undecided or awaits_peer) and not stream.final:
            return False
    elif not is_strong:
        head = second.head[: second.head_size]
        reply, _, undecided = match(table, stream, OVER_TCP, head, parsers)
        if undecided and not stream.final:
            return False
        if reply >= 0 and (best < 0 or not table.each[reply].weak):
            adopt(shared, slot, reply, 1 - index)
            return True
    adopt(shared, slot, best, index)
    return True
