import gzip
import hashlib
import math

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flowjury.errors import InputError
from flowjury.readers.load import read_table
from flowjury.readers.text import blocks
from testing.log_samples import HEADER_SAVED_AGAIN, HEADERLESS, SAVED_AGAIN, TABLES, csv

NORMAL = ("normal", "normal", "normal")


def levels(table):
    return table.frame.select("binary", "category", "attack").rows()


def content(table):
    names = [name.lower() for name in table.features]
    return table.family, names, table.frame.select(table.features).rows(), levels(table)


@pytest.mark.parametrize(
    ("sample", "family", "features", "attacks"),
    [
        ("kdd99", "kdd", 41, [("DoS", "smurf"), ("Probe", "mscan")]),
        ("nsl-kdd", "kdd", 41, [("U2R", "xterm")]),
        ("kdd with a header", "kdd", 41, [("R2L", "phf")]),
        ("unsw raw", "unsw", 42, [("Backdoor", "Backdoor")]),
        ("unsw", "unsw", 7, [("Exploits", "Exploits")]),
        ("cic", "cic", 4, [("Brute Force", "FTP-Patator"), ("DoS/DDoS", "DoS Hulk")]),
        ("nf", "nf", 4, [("Theft", "Theft")]),
        ("table", "table", 3, [("scan", "scan")]),
    ],
)
def test_families_are_recognised_by_content(saved, sample, family, features, attacks):
    table = read_table(saved(gzip.compress(csv(TABLES[sample]).encode()), "wrong.json"))
    assert (table.family, len(table.features)) == (family, features)
    assert levels(table) == [NORMAL, *[("attack", *attack) for attack in attacks]]


@pytest.mark.parametrize(
    ("sample", "way"),
    [(sample, way) for sample in TABLES for way in SAVED_AGAIN]
    + [(s, way) for s in TABLES if s not in HEADERLESS for way in HEADER_SAVED_AGAIN],
)
def test_a_file_saved_again_reads_the_same(saved, sample, way):
    messy = (SAVED_AGAIN | HEADER_SAVED_AGAIN)[way](TABLES[sample])
    assert content(read_table(saved(messy))) == content(read_table(saved(csv(TABLES[sample]))))


def test_cic_keeps_infinity_and_negative_values_and_reads_nan_as_missing(saved):
    frame = read_table(saved(csv(TABLES["cic"]))).frame
    assert frame["Flow IAT Mean"].to_list() == [0.5, math.inf, None]
    assert frame["Flow Duration"].to_list() == [3, -1, 9]


def test_the_three_cic_headers_join_under_one(saved):
    headers = [
        " Destination Port, Flow Duration, Total Fwd Packets, Flow IAT Mean, Label",
        "Dst Port,Flow Duration,Tot Fwd Pkts,Flow IAT Mean,Label",
        "Dst Port,Flow Duration,Total Fwd Packet,Flow IAT Mean,Label",
    ]
    table = read_table([saved(f"{header}\n80,1,{n},3,Bot\n") for n, header in enumerate(headers)])
    assert table.features == ("Dst Port", "Flow Duration", "Total Fwd Packet", "Flow IAT Mean")
    assert table.frame["Total Fwd Packet"].to_list() == [0, 1, 2]


@pytest.mark.parametrize(
    ("label", "meaning"),
    [
        (b"Web Attack \x96 Brute Force", ("attack", "Web Attack", "Web Attack - Brute Force")),
        ("Web Attack â€“ XSS".encode(), ("attack", "Web Attack", "Web Attack - XSS")),
        (b"Brute Force -XSS", ("attack", "Web Attack", "Web Attack - XSS")),
        (b"DrDoS_NTP", ("attack", "DoS/DDoS", "NTP")),
        (b"Heartbleed", ("attack", "DoS/DDoS", "Heartbleed")),
        (b"Infilteration", ("attack", "Infiltration", "Infiltration")),
        (b"Cryptomining", ("attack", "Cryptomining", "Cryptomining")),
        (b"Botnet - Attempted", NORMAL),
        ("\uff22enign".encode(), NORMAL),
        (b"NeedManualLabel", (None, None, None)),
    ],
)
def test_cic_labels(saved, label, meaning):
    header = b"Flow Duration,Tot Fwd Pkts,Flow IAT Mean,Label\n1,2,3,"
    assert levels(read_table(saved(header + label))) == [meaning]


@pytest.mark.parametrize(
    ("extra", "family"),
    [
        ("Unnamed: 0,SimillarHTTP,Inbound", "cic"),
        ("id,Attempted Category,Timestamp", "cic-corrected"),
    ],
)
def test_cic_give_aways_are_not_features(saved, extra, family):
    last = "Fwd RST Flags" if family == "cic-corrected" else "Fwd PSH Flags"
    header = f"{extra},Flow Duration,Tot Fwd Pkts,Flow IAT Mean,{last},Label"
    table = read_table(saved(f"{header}\n1,2,3,4,5,6,7,BENIGN\n"))
    assert table.family == family
    assert table.features == ("Flow Duration", "Total Fwd Packet", "Flow IAT Mean", last)


def test_identifiers_in_any_table_are_not_features(saved, notes):
    header = ",id,peer,seen,category,size,Verdict\n"
    rows = "0,7,10.0.0.1,2024-01-02 10:00,x,5,ok\n1,8,fe80::1,2024-01-03 10:00,y,6,bad\n"
    table = read_table(saved(header + rows), label_column="verdict", normal_label="OK")
    assert table.features == ("size",)
    assert levels(table) == [NORMAL, ("attack", "bad", "bad")]
    assert "id, peer, seen" in notes.text


def test_a_table_of_attacks_alone_is_read_with_a_note(saved, notes):
    table = read_table(saved("size,label\n5,scan\n6,worm\n"), normal_label="ok")
    assert table.frame["attack"].to_list() == ["scan", "worm"]
    assert "no row is labelled 'ok'" in notes.text


def test_the_normal_label_overrides_the_usual_one(saved):
    table = read_table(saved("size,label\n5,0\n6,1.0\n7,\n"), normal_label="1")
    assert table.frame["binary"].to_list() == ["attack", "normal", None]


@pytest.mark.parametrize(
    ("cell", "other", "value"),
    [
        ("1.234,5", "0,5", 1234.5),
        ("1.234", "0,5", 1234),
        ("1,234", "0,5", 1.234),
        ("1,234", "0.5", 1234),
        ("1.234", "0.5", 1.234),
        ("1\u00a0234\u00a0567", "1", 1234567),
        ("0x10", "1", 16),
        ("n/a", "1", None),
    ],
)
def test_numbers_follow_the_rest_of_the_file(saved, cell, other, value):
    assert read_table(saved(f"a;b\n{cell};{other}\n1;1\n")).frame["a"][0] == value


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("a;b\n1,234;1\n2;2\n", {}, "line 2: '1,234' in a could hold a decimal mark"),
        ("a;b\n1.234;1\n2;2\n", {}, "line 2: '1.234' in a could hold a decimal mark"),
        ("a,b\n1,2\n\n3,4\nfive,6\n", {}, "line 5: 'five' in a is not a number"),
        ("a,b,c\n1,2,3\n4,5\n", {}, "line 3 has 2 fields where 3 are expected"),
        ("a,b,c\n1,2,3\n4,5,6,7\n1,2,3\n", {}, "line 3 has 4 fields where 3 are expected"),
        ('a,b,c\n1,"x\ny",3\n1,x,3\n4,5\n', {}, "line 5 has 2 fields"),
        ('a,b,c\n1,x,3\n1,x,3\n1,"x,3\n4,y,6\n', {}, "line 4 has a stray double quote"),
        ("a,b\n", {}, "holds no rows"),
        ("", {}, "is empty"),
        ("a,b\n1,2\n".encode("utf-16"), {}, "UTF-8"),
        ("a,label\n1,x\n2,y\n", {}, "--normal-label: it has x, y"),
        ("a,label\n1,benign\n", {"normal_label": "z"}, "no row is labelled 'z'"),
        ("a,b\n1,x\n", {"normal_label": "x"}, "--label-column"),
        ("a,b\n1,x\n", {"label_column": "c"}, "has no column 'c'"),
        (b"PAR1 and nothing else", {}, "damaged Parquet"),
        ("a," * 5000 + "\n" + "1," * 5000, {}, "the limit is 4,096"),
    ],
)
def test_bad_input_is_named(saved, content, options, cause):
    with pytest.raises(InputError) as refusal:
        read_table(saved(content), **options)
    assert cause in str(refusal.value)


def test_what_is_skipped_is_said(saved, notes):
    table = read_table(saved("My title\nkind,size,rate\ntcp,1,2\n#1,3,4\nTotal,4,6\n"))
    assert table.frame["kind"].to_list() == ["tcp", "#1"]
    assert "1 title line" in notes.text
    assert "1 row of totals, from line 5" in notes.text


def test_a_cut_gzip_file_gives_its_whole_rows_and_says_so(saved, notes):
    rows = "".join(f"{n},{n * n}\n" for n in range(5000))
    frame = read_table(saved(gzip.compress(f"a,b\n{rows}".encode())[:-999])).frame
    assert 4000 < len(frame) < 5000
    assert (frame["a"] ** 2 == frame["b"]).all()
    assert "cut short" in notes.text


@pytest.mark.parametrize("size", [1, 7, 30])
def test_blocks_do_not_change_the_result(saved, monkeypatch, size):
    path = saved('a,b,label\n1,"x\n\ny",normal\n\n2,"p,""q""",dos\na,b,label\n3,z,normal\n')
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", size)
    assert read_table(path).frame.select("a", "b").rows() == [(1, "x\n\ny"), (2, 'p,"q"'), (3, "z")]


def test_several_files_keep_only_shared_features(saved, notes):
    first, second = saved("a,b,label\n1,2,normal\n"), saved("Label,A\ndos,3\n")
    table = read_table([first, second])
    assert table.features == ("a",)
    assert table.frame.select("a", "attack").rows() == [(1, "normal"), (3, "dos")]
    assert table.hashes[1] == hashlib.sha256(second.read_bytes()).hexdigest()
    assert "lacks b" in notes.text


@pytest.mark.parametrize(
    ("second", "cause"),
    [(csv(TABLES["kdd99"]), "do not mean the same"), ("a,b\nx,1\n", "a holds text here")],
)
def test_files_that_do_not_match_are_refused(saved, second, cause):
    with pytest.raises(InputError, match=cause):
        read_table([saved("a,b\n1,2\n"), saved(second)])


def test_parquet_keeps_the_family_and_the_labels(saved, tmp_path):
    table = read_table(saved(csv(TABLES["unsw"])))
    table.frame.write_parquet(tmp_path / "copy")
    assert content(read_table(tmp_path / "copy")) == content(table)


ARFF = r"""% a comment
@RELATION 'a relation'
@attribute 'the size' NUMERIC
@attribute kind {udp, 'a, b', "it's", 'x\'y'}
@attribute outcome {bad,normal}
@data
1.5, 'a, b', normal
% another comment

?,"it's",bad
3,'x\'y',?
4,?,bad
"""


def test_arff(saved):
    table = read_table(saved(ARFF))
    assert table.frame.schema["kind"] == pl.Enum(["udp", "a, b", "it's", "x'y"])
    assert table.frame.select(*table.features, "attack").rows() == [
        (1.5, "a, b", "normal"),
        (None, "it's", "bad"),
        (3, "x'y", None),
        (4, None, "bad"),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,tcp,bad", "line 13: 'tcp' in kind is not declared"),
        ("1,udp", "line 13 has 2 fields"),
        ("{0 1}", "line 13: sparse"),
    ],
)
def test_bad_arff_rows_are_named(saved, row, cause):
    with pytest.raises(InputError, match=cause):
        read_table(saved(f"{ARFF}{row}\n"))


@settings(
    max_examples=200,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.sampled_from([ARFF, *map(csv, TABLES.values())]), st.data())
def test_damage_gives_rows_or_one_line(saved, clean, data):
    damaged = clean
    for _ in range(3):
        at = data.draw(st.integers(0, len(damaged)))
        piece = data.draw(st.text("\"',;\n\t #{}*^$x1.\\", max_size=3))
        damaged = damaged[:at] + piece + damaged[at + data.draw(st.integers(0, 9)) :]
    try:
        table = read_table(saved(damaged, "damaged"))
    except InputError as refusal:
        assert str(refusal).isprintable()
    else:
        assert 0 < len(table.frame) <= damaged.count("\n") + 1
        assert set(table.features) < set(table.frame.columns)
