"""Measures each side's first run of data, and writes one event when both are over."""

import math

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import read16, read32, u8
from flowjury.protocols.native import copy
from flowjury.protocols.output import WHOLE, begin, put_number, put_real, put_text
from flowjury.protocols.parsing import CR, LF, SPACE, TAB, done, number
from flowjury.protocols.unknown import MAX_RUN, SAMPLE_BYTES, UNKNOWN

F = UNKNOWN.ids()
_CLIENT, _SERVER = range(2)
_TILDE = ord("~")

_RUN = np.dtype(
    [("start", "i4"), ("size", "i4"), ("kept", "i4"), ("sample", "u1", (SAMPLE_BYTES,))]
)
STATE = np.dtype(
    [
        ("time", "i8"),
        *((name, "i1") for name in ("turns", "speaker", "first", "ends")),
        ("midstream", "?"),
        ("runs", _RUN, (2,)),
    ],
    align=True,
)


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    speaker = _CLIENT if p.from_client else _SERVER
    run = state.runs[speaker]
    if p.ended:
        state.ends |= 1 << speaker
        if state.turns and state.speaker == speaker:
            run.size = min(p.offset - run.start, MAX_RUN)
        return _report(p, state) if state.ends == 1 << _CLIENT | 1 << _SERVER else 0
    if not len(data):
        return 0
    if not state.turns:
        state.time, state.first, state.midstream = p.time, speaker, p.resumed
    if not state.turns or speaker != state.speaker:
        if state.turns == 2:
            return _report(p, state)
        state.turns += 1
        state.speaker, run.start = speaker, p.offset
    if run.kept == p.offset - run.start:
        run.kept += copy(run.sample[run.kept :], data)
    run.size = min(p.offset + len(data) - run.start, MAX_RUN)
    if state.turns == 2 and run.size == MAX_RUN:
        return _report(p, state)
    return len(data)


@kernel
def _report(p: Record, state: Record) -> int:
    if not state.turns:
        return done(p)
    p.time = state.time
    row = begin(p, F.TABLE, WHOLE, 0)
    if not state.midstream:
        put_number(p, row, F.first_speaker, state.first)
    for speaker in range(2):
        run, shift = state.runs[speaker], speaker * (F.server_len - F.client_len)
        sample = run.sample[: run.kept]
        put_number(p, row, F.client_len + shift, run.size)
        if not len(sample):
            continue
        counts, entropy, printable = p.scratch[:256], 0.0, 0
        for byte in range(256):
            counts[byte] = 0
        for at in range(len(sample)):
            counts[u8(sample, at)] += 1
        for byte in range(256):
            count = u8(counts, byte)
            if count:
                entropy += count / len(sample) * math.log2(len(sample) / count)
                if SPACE <= byte <= _TILDE or byte in (TAB, LF, CR):
                    printable += count
        put_real(p, row, F.client_entropy + shift, entropy)
        put_real(p, row, F.client_printable + shift, printable / len(sample))
        put_number(p, row, F.client_length_prefix + shift, _starts_with_length(sample, run.size))
        put_text(p, row, F.client_data + shift, sample)
    return done(p)


@kernel
def _starts_with_length(sample: np.ndarray, size: int) -> bool:
    """A length counts all of the run, or what follows it. In decimal, a separator may follow."""
    if len(sample) < 4:
        return False
    for big_endian in (True, False):
        if size - read16(sample, 0, big_endian) in (0, 2):
            return True
        if size - read32(sample, 0, big_endian) in (0, 4):
            return True
    digits = 0
    while digits < len(sample) and number(sample[digits : digits + 1], 10) >= 0:
        digits += 1
    is_decimal = digits > 0 and size - number(sample, 10) in (0, digits, digits + 1)
    return is_decimal or size - u8(sample, 0) in (0, 1)
