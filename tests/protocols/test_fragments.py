import itertools
import struct

import pytest

from testing import craft, talk
from tests.protocols.dns_samples import exchange, record

ADDRESSES = [f"192.0.2.{number}" for number in range(8)]
REPLY = exchange("a.com", 1, *(record(1, address) for address in ADDRESSES))[1][1]
DATAGRAM = craft.udp(craft.SERVER, 53, craft.CLIENT, 9, REPLY)[20:]
STEP = 64


def fragments(version):
    for at in range(0, len(DATAGRAM), STEP):
        piece, more = DATAGRAM[at : at + STEP], at + STEP < len(DATAGRAM)
        if version == 4:
            yield craft.ip(craft.SERVER, craft.CLIENT, 17, piece, 5, more << 13 | at // 8)
        else:
            yield craft.ip("fd00::2", "fd00::1", 44, struct.pack(">BxHI", 17, at | more, 5) + piece)


def read(timed, **options):
    batches, losses = talk.read(timed, **options)
    return [answers for batch in batches for answers in batch.frame["answers"].to_list()], losses


@pytest.mark.parametrize("version", [4, 6])
def test_a_datagram_is_put_together_in_any_order(version):
    orders = itertools.permutations(fragments(version))
    timed = [(20 * n + at / 100, piece) for n, o in enumerate(orders) for at, piece in enumerate(o)]
    for chunk in (200, 1 << 20):
        assert read(timed, chunk=chunk) == ([ADDRESSES] * 6, {})


@pytest.mark.parametrize("late", [0, 30])
def test_the_start_is_read_if_a_fragment_is_missing(late):
    first, second, third = fragments(4)
    timed = [(0, first), (0, third), *([(late, second)] if late else [])]
    assert read(timed) == ([ADDRESSES[:2]], {"IP fragments": len(timed)})
