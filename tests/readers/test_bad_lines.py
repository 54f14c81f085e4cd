import gzip
import io
import random
import re
import sys

import pytest

import flowjury
from flowjury.errors import InputError
from flowjury.readers.load import read_table
from flowjury.readers.text import blocks, nuls
from flowjury.readers.traffic import Traffic
from testing.log_samples import ARGUS, EVE, LOGS, NFDUMP, ZEEK, csv, json_lines, zeek_objects
from tests.readers.test_logs import NAMES, ZEEK_LOGS, zeek_text

# Each format's header, and a row from port 40000.
FORMATS = {
    "zeek": (csv([["#fields", *ZEEK[0]]], "\t"), csv(ZEEK[2:3], "\t")),
    "zeek csv": (csv(ZEEK[:1]), csv(ZEEK[2:3])),
    "zeek json": ("", json_lines(zeek_objects(ZEEK)[1:2])),
    "eve": ("", json_lines(EVE[1:2])),
    "argus": (csv(ARGUS[:1]), csv(ARGUS[1:2])),
    "nfdump": (csv(NFDUMP[:1]), csv(NFDUMP[2:3])),
}
# From a line to what is left of it. A line that is cut within its last field shows no sign of it.
DAMAGE = {
    "cut short": lambda line, at: line[:at] + b"\n",
    "start lost": lambda line, at: line[at:],
    "run together": lambda line, at: line[:at] + line,
    "line end lost": lambda line, at: line[:-1] + line,
    "NULs after it": lambda line, at: line[:at] + bytes(at * 50),
    "NULs in it": lambda line, at: line[:at] + bytes(9) + line[at + 9 :] + b"\n",
    "not UTF-8": lambda line, at: re.sub(rb"(?i)tcp", b"t\xffp", line),
    "quote": lambda line, at: line[:at] + b'"' + line[at:].replace(b"40000", b'4"0"0'),
    "time": lambda line, at: re.sub(rb"17000|2023", b"soon", line),
    "address": lambda line, at: line.replace(b"192.0.2.7", b"192.0.2.777"),
    "port": lambda line, at: line.replace(b"443", b"99999"),
    "number": lambda line, at: re.sub(rb"\b(800|884)\b", b"8oo", line),
}


def damaged(form, kinds, seed):
    """The log, the source ports of its sound rows, and its first bad line."""
    header, row = (part.encode() for part in FORMATS[form])
    chance, lines, ports = random.Random(seed), [header], []
    for kind in kinds:
        for _ in range(2):
            ports.append(len(ports) + 1)
            lines.append(row.replace(b"40000", b"%d" % ports[-1]))
        at = chance.randint(5, len(row) - 16)
        lines.append(DAMAGE[kind](row, at).replace(b"\n\n", b"\n"))
    return b"".join(lines), ports, header.count(b"\n") + 3


def read(path):
    traffic = Traffic(path)
    return sorted(port for flows in traffic for port in flows["src_port"].tolist()), traffic.notes()


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("seed", range(2))
def test_every_bad_line_is_skipped_whatever_the_block(saved, monkeypatch, form, seed):
    # A tab-separated log has no quotes, so there one is harmless where no number is spoilt.
    kinds = [kind for kind in DAMAGE if (form, kind) != ("zeek", "quote")] * 4
    random.Random(seed).shuffle(kinds)
    content, ports, first = damaged(form, kinds, seed)
    path = saved(content)
    found, notes = read(path)
    assert found == ports
    assert notes[0].startswith(f"{path}: skipped {len(kinds)} lines that cannot be read")
    assert re.search(rf"the first: line {first}\b", notes[0])
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 700 + 900 * seed)
    monkeypatch.setattr(nuls, "_PIECE_BYTES", 100)
    assert read(path) == (found, notes)


@pytest.mark.parametrize("form", FORMATS)
def test_a_line_torn_at_any_byte_is_not_believed(saved, form):
    header, row = FORMATS[form]
    sound = row.replace("40000", "1")
    torn = [row[at:] for at in range(1, len(row))]
    torn += [row[:at] + rest for at in range(1, len(row) - 5) for rest in ("\n", row)]
    content = header + "".join(sound * 2 + line for line in torn)
    assert read(saved(content))[0] == [1] * 2 * len(torn)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("at", [3, 30, 60])
def test_a_torn_first_line_does_not_hide_the_format(saved, form, at):
    header, row = FORMATS[form]
    assert read(saved(row[at:] + header + row * 3))[0] == [40000] * 3
    assert read(saved(header + row[at:] + row * 3))[0] == [40000] * 3
    assert read(saved(header + '"' + row[:at] + "\n" + row * 3))[0] == [40000] * 3


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("way", ["plain", "compressed", "piped"])
def test_megabytes_of_nuls_cost_no_row(saved, monkeypatch, form, way):
    header, row = (part.encode() for part in FORMATS[form])
    content = bytes(9 << 20).join([b"", header + row * 2, row * 2, b""])
    path = saved(gzip.compress(content, 1) if way == "compressed" else content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    ports, (note,) = read("-" if way == "piped" else path)
    assert ports == [40000] * 4
    assert "skipped 3 lines that cannot be read; the first: line 1 holds NUL bytes" in note


@pytest.mark.parametrize("added", [["-"], ["-", "6"]])
def test_a_truncated_zeek_log_is_read_by_the_standard_columns(saved, added):
    rows = csv(([*row[:14], "0", *row[14:], *added] for row in ZEEK[1:]), "\t")
    whole = flowjury.read(saved(LOGS["zeek"]))
    assert flowjury.read(saved("\0" * 99_999 + rows[30:90] + "\n" + rows)).equals(whole)


@pytest.mark.parametrize("form", FORMATS)
def test_no_mangled_line_costs_a_sound_one(saved, form):
    header, row = (part.encode() for part in FORMATS[form])
    scraps = [b'"', b'"', b'""', b' "', b'" ', b'",', b',"', b"\r", b"\x1e", b"\xff", b"\\", b"\t"]
    scraps += [b"\\ud800", b"1e999", b"9" * 22, b"-", b"{", b"[]", b"nan", b"\0", b"#"]
    chance, lines = random.Random(0), [header]
    for _ in range(1000):
        line = bytearray(row[:-1])
        for at in chance.sample(range(len(line)), chance.randint(1, 4)):
            line[at : at + chance.choice([0, 0, 1, 3])] = chance.choice(scraps)
        lines += [row.replace(b"40000", b"1") * 3, line + b"\n"]
    assert read(saved(b"".join(lines)))[0].count(1) == 3000


def test_a_time_that_is_only_old_is_believed(saved):
    header, row = FORMATS["zeek"]
    times = ["1700000000", "952109346", "958", "inf", "959", "1700000001"]
    ports, (note, _) = read(saved(header + "".join(row.replace("1700000000", t) for t in times)))
    assert len(ports) == 5
    assert "line 5: 'inf" in note


def test_a_pipe_of_endless_nuls_is_refused(monkeypatch):
    monkeypatch.setattr(nuls, "LONGEST_PIPED_RUN", 1 << 20)
    with pytest.raises(InputError, match="NUL bytes in a row"):
        Traffic("/dev/zero")


@pytest.mark.parametrize("form", FORMATS)
def test_only_a_log_that_is_mostly_bad_is_refused(saved, form):
    header, row = FORMATS[form]
    bad = row.replace("192.0.2.7", "nobody")
    assert read(saved(header + bad * 300 + row * 300))[0] == [40000] * 300
    with pytest.raises(InputError, match=r"'nobody' in dst .* \(301 of 601 lines"):
        read(saved(header + bad * 301 + row * 300))


@pytest.mark.parametrize("as_json", [False, True])
def test_the_logs_with_names_survive_damage_too(saved, tmp_path, notes, as_json):
    for path, rows in ZEEK_LOGS.items():
        whole = json_lines(zeek_objects(rows)) if as_json else zeek_text(rows, path)
        saved(whole + "1700000\n", f"z/{path}.log")
    assert flowjury.read(tmp_path / "z")["name"].to_list() == NAMES
    assert notes.text.count("skipped 1 line") == 4


@pytest.mark.parametrize("kind", ["cut short", "run together", "NULs after it", "time", "address"])
def test_our_own_csv_is_a_log_except_to_training(cli, saved, tmp_path, kind):
    cli("flows", saved(LOGS["zeek"]), "-o", tmp_path / "flows.csv")
    header, first, *others = (tmp_path / "flows.csv").read_bytes().splitlines(keepends=True)
    path = saved(b"".join([header, DAMAGE[kind](first, 40), *others]))
    ports, (note,) = read(path)
    assert ports == [8, 40001, 40002]
    assert "skipped 1 line that cannot be read; the first: line 2" in note
    assert flowjury.read(path)["src_port"].to_list() == [40001, 40002, 8]
    assert "skipped 1 line" in cli("inspect", path).err
    if kind != "address":  # to a table, an address is text
        with pytest.raises(InputError, match=r"line 2|cannot be a flow's start"):
            read_table(path)


def test_a_scan_is_found_in_spite_of_a_torn_line(cli, saved):
    rows = [json_lines(EVE[2:3]).replace('"dest_port": 23', f'"dest_port": {n}') for n in range(99)]
    rows[50] = rows[50][:120] + "\n"
    result = cli("detect", saved("".join(rows)), "--json")
    assert '"port_scan"' in result.out
    assert "line 51 is not a whole JSON object" in result.err
