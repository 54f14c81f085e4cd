import functools
import gzip
import random
from collections import Counter

import pytest

import flowjury
from flowjury.readers.logs import reader
from flowjury.readers.logs.ordering import Sorter
from flowjury.readers.traffic import Traffic
from testing.log_samples import LOGS, START, ZEEK, json_lines, zeek_objects, zeek_text


def rows_of(numbers):
    """Seven flows start in each second."""
    row = ZEEK[2]
    return [ZEEK[0], *([f"{START + n // 7}.25", *row[1:3], str(n), *row[4:]] for n in numbers)]


@pytest.mark.parametrize("seed", range(8))
def test_a_row_counts_as_often_as_the_log_that_has_it_most(saved, monkeypatch, seed):
    monkeypatch.setattr(reader, "Sorter", functools.partial(Sorter, 1000, 13))
    chance, paths, expected, total = random.Random(seed), [], Counter(), 0
    for _ in range(chance.randint(2, 4)):
        first = chance.randrange(40)
        numbers = chance.choices(range(first, first + 60), k=90)
        rows = rows_of(numbers)
        text = chance.choice([zeek_text(rows), json_lines(zeek_objects(rows))]).encode()
        paths.append(saved(chance.choice([text, gzip.compress(text)])))
        expected, total = expected | Counter(numbers), total + len(numbers)
    traffic = Traffic(paths)
    assert Counter(port for flows in traffic for port in flows["src_port"].tolist()) == expected
    copies = total - expected.total()
    assert traffic.notes() == [f"Rows left out as copies of rows in another log: {copies}."]


@pytest.mark.parametrize("log", ["eve", "argus", "nfdump"])
def test_a_part_beside_the_whole_adds_nothing(saved, log):
    whole, part = saved(LOGS[log]), saved("".join(LOGS[log].splitlines(keepends=True)[:4]))
    assert flowjury.read([part, whole]).equals(flowjury.read(whole))


def test_a_row_with_other_counts_is_no_copy(saved):
    other = LOGS["zeek"].replace("\t800\t", "\t801\t")
    assert len(flowjury.read([saved(LOGS["zeek"]), saved(other)])) == 5


def test_the_copy_with_a_label_is_the_one_that_stays(saved):
    labelled = [[*ZEEK[0], "label"], *([*row, "Malicious"] for row in ZEEK[1:])]
    frame = flowjury.read([saved(LOGS["zeek"]), saved(zeek_text(labelled))])
    assert frame["binary"].to_list() == ["attack"] * 4
