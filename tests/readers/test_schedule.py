import pytest

from flowjury.errors import InputError
from flowjury.readers.load import read_table
from testing.log_samples import LOGS

# The log's flows start at 22:13:20 UTC, a second apart.
OK = "normal"


@pytest.mark.parametrize(
    ("schedule", "labels"),
    [
        ("src,label\n10.0.0.0/24,x", ["x", "x", OK, "x"]),
        ("Attacker;Victim;Label\n*;10.0.0.2 2001:db8::/32;x", [OK, "x", "x", OK]),
        ('port,label\n"20-25,443",x', ["x", "x", OK, OK]),
        ("protocol,src_port,label,comment\nTCP,40001,x,why\n17,,y,", [OK, "x", "y", OK]),
        ("dst,label\n10.0.0.2,first\n10.0.0.0/8,second", [OK, "first", OK, "second"]),
        ("dst,label\n10.0.0.2,background", [OK, None, OK, OK]),
        ("start,end,label\n2023-11-14T22:13:21Z,2023-11-14 23:13:22+01:00,x", [OK, "x", "x", OK]),
        ("start,label\n2023-11-14 17:13:22 America/New_York,x", [OK, OK, "x", "x"]),
        ("end,label\n1700000000,x", ["x", OK, OK, OK]),
    ],
)
def test_labels(saved, schedule, labels):
    table = read_table(saved(LOGS["zeek"]), schedule=saved(schedule))
    assert table.frame["attack"].to_list() == labels


def test_a_rule_that_labels_nothing_is_named(saved, notes):
    read_table(saved(LOGS["zeek"]), schedule=saved("dst,label\n10.0.0.2,x\n10.9.9.9,y\n"))
    assert "no flow took its label from line 3." in notes.text


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        ("start,label\n2023-11-14 22:13,x", "line 2: .* has no time zone"),
        ("start,label\n2023-11-14 22:13 EST,x", "unknown zone"),
        ("start,label\n2023-11-14 10:13 PM,x", "unknown zone"),
        ("start,label\n2023-11-14 22:13 Mars/Base,x", "unknown zone"),
        ("start,label\n2023-10-29 02:30 Europe/Prague,x", "change of the clocks"),
        ("start,label\n01/02/2023 22:13Z,x", "year first"),
        ("start,label\n2023-02-30 22:13Z,x", "is not a date"),
        ("start,end,label\n2023-11-14 22:13Z,2023-11-14 21:13Z,x", "ends before it starts"),
        ("src,label\n10.0.0,x", "not an address"),
        ("port,label\n90-80,x", "not a port"),
        ("protocol,label\nweb,x", "not a protocol"),
        ("src,label\n10.0.0.1,", "line 2 has no label"),
        ("sorce,label\n10.0.0.1,x", "'sorce' is unknown"),
        ("src,dst\n10.0.0.1,10.0.0.2", "label column"),
        ("src,label\n" + "10.0.0.1,x\n" * 10_001, "over 10,000 rows"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_schedules_are_refused(saved, schedule, cause):
    with pytest.raises(InputError, match=cause):
        read_table(saved(LOGS["zeek"]), schedule=saved(schedule))
