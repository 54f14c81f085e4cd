import itertools

import pytest

from flowjury.protocols.extractor import Extractor
from testing import talk
from testing.dns_samples import ADDRESSES, fragments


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


def test_a_fragment_does_not_count_as_lost_while_it_waits(monkeypatch):
    seen, feed = [], Extractor.feed

    def watched(extractor, *packets):
        seen.append(extractor.losses)
        return feed(extractor, *packets)

    monkeypatch.setattr(Extractor, "feed", watched)
    read([(20 * n, piece) for n in range(200) for piece in fragments(4)], chunk=200)
    assert len(seen) > 3
    assert not any(seen)
