"""Input past a stated limit is refused, in a process whose memory is really capped.

The bombs unpack to several times the cap or far more, so no reader could get through one.
"""

import bz2
import gzip
import io
import json
import lzma
import multiprocessing
import random
import re
import struct
import sys
import zipfile
import zlib
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import polars as pl
import pytest

from flowjury.core.decompress import LINES, PACKETS, zstd
from flowjury.readers.traffic import Traffic
from flowjury.scoring.model_file import DOCUMENT
from testing import capped, craft
from testing import log_samples as samples

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")

PACKERS = {"gzip": gzip.compress, "bzip2": bz2.compress, "xz": lzma.compress, "zstd": zstd.compress}
PCAP = craft.pcap([])
SYN = craft.pcap([(0, craft.tcp(craft.CLIENT, 1, craft.SERVER, 80, "S"))])[len(PCAP) :]
PCAPNG = craft.section() + craft.interface(1)
CSV, ZEEK, EVE = b"a,b,label\n1,2,normal\n", *(samples.LOGS[n].encode() for n in ("zeek", "eve"))
ARFF = b"@relation r\n@attribute a real\n@attribute b real\n@data\n"
WIDE = b",".join(b"c%d" % n for n in range(4096)) + b"\n"
KDD_ROW = samples.csv(samples.TABLES["kdd99"][1:2]).encode()
BOMB, BLANK, ENDLESS = "like a compression bomb", "mostly blank", "a line is longer than"


@pytest.fixture(scope="module")
def workers():
    return []


@pytest.fixture
def refusal(tmp_path, workers, request):
    """What a command says when it refuses a file. The capped process lives on unless it crashes."""

    def run(content, *command):
        (tmp_path / "input").write_bytes(content)
        craft.write(tmp_path / "sound.pcap", craft.session(0, 1024))
        worker = workers.pop() if workers else _capped_process(request)
        status, said = worker.submit(capped.run, tmp_path, command).result()
        workers.append(worker)
        assert status == 2, said
        assert said.splitlines()[-1].startswith("flowjury: ")
        return said.splitlines()[-1]

    return run


def _capped_process(request):
    worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    request.node.parent.addfinalizer(worker.shutdown)
    return worker


def bomb(start, unit, packer="zstd"):
    """Members that unpack to `start` and then `unit` over and over, to 4 GiB or more."""
    pack = PACKERS[packer]
    member = pack(unit * ((1 << 22) // len(unit) + 1))
    return pack(start) + member * min(40_000, 20_000_000 // len(member))


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize(
    ("start", "unit", "cause"),
    [
        (b"", b"\0", BOMB),
        (PCAP, b"\0", BOMB),
        (CSV, b"\n", BOMB),
        (CSV, b"x", ENDLESS),
    ],
    ids=["zeros", "empty packets", "blank lines", "an endless line"],
)
def test_a_bomb_in_any_format(refusal, packer, start, unit, cause):
    assert re.search(cause, refusal(bomb(start, unit, packer), "inspect", "input"))


BOMBS = {
    "one packet": ("detect", PCAP, SYN, f"packets, {BOMB}"),
    "huge packets": ("detect", PCAP, struct.pack("<4I", 0, 0, 1 << 22, 0) + bytes(1 << 22), BOMB),
    "empty blocks": ("detect", PCAPNG, craft.block(99, b""), f"bytes, {BOMB}"),
    "empty objects": ("detect", EVE, b"{}\n", f"lines, {BOMB}"),
    "objects of no use": ("detect", EVE, b'{"event_type":"stats","stats":{}}\n', f"lines, {BOMB}"),
    "empty rows": ("inspect", CSV, b",,\n", f"lines, {BOMB}"),
    "an endless quote": ("inspect", CSV + b'1,2,"', b"x" * 99 + b"\n", "stray double quote"),
    "headers": ("detect", b"", ZEEK, f"#fields lines, {BOMB}"),
    "rows": ("inspect", CSV, b"1,2,normal\n", f"lines, {BOMB}"),
    "rows of KDD": ("inspect", b"", KDD_ROW, f"bytes of table, {BOMB}"),
    "rows of ARFF": ("inspect", ARFF, b"1,2\n", f"lines, {BOMB}"),
    "Parquet": ("inspect", b"PAR1", b"\0", f"bytes, {BOMB}"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_of_sound_records(refusal, name):
    command, start, unit, cause = BOMBS[name]
    assert cause in refusal(bomb(start, unit), command, "input")


def test_a_bomb_on_standard_input(refusal):
    assert f"lines, {BOMB}" in refusal(zstd.compress(CSV + b",,\n" * 10**7), "inspect", "-")
    assert f"bytes, {BOMB}" in refusal(bomb(CSV, b"1,2,normal\n"), "inspect", "-")


def _xz_with_window_of_4_gib():
    packed = bytearray(lzma.compress(CSV))
    packed[16] = 40
    packed[20:24] = struct.pack("<I", zlib.crc32(packed[12:20]))
    return packed


def _parquet(rows, columns):
    file, zeros = io.BytesIO(), pl.repeat(0, rows)
    pl.select(zeros.alias(str(n)) for n in range(columns)).write_parquet(file)
    return file.getvalue()


def _model(document, padding=0):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(DOCUMENT, document)
        archive.writestr("1/points.npy", bytes(padding))
    return file.getvalue()


def _manifest(**fields):
    sound = {"family": "table", "features": [{"name": "a"}], "classes": ["normal"]}
    return json.dumps({"format_version": 1, "nodes": [], "manifest": sound | fields})


def _deep(field):
    """Enough such lines for the log to be mostly bad."""
    return EVE + b'{"event_type":"flow","%s":%s}\n' % (field, b"[" * 10**6 + b"]" * 10**6) * 6


FILES = {
    "gzip in xz": (lambda: lzma.compress(bomb(CSV, b"\n", "gzip")[:9999]), "compressed twice"),
    "an xz window": (_xz_with_window_of_4_gib, "Memory usage limit"),
    "a zstd window": (lambda: b"\x28\xb5\x2f\xfd\0\xa8\x09\0\0a", "too much memory"),
    "a packet's length": (lambda: PCAP + b"\xff" * 99, "impossible length"),
    "a block's length": (lambda: PCAPNG + b"\6\0\0\0\xfc" + b"\xff" * 99, "impossible length"),
    "interfaces": (lambda: PCAPNG + craft.interface(1) * 4096, "more than 4096 interfaces"),
    "a first line": (lambda: b"a," * 10**6 + b"\n", "first line is longer"),
    "blank lines in a wide table": (lambda: WIDE + b"\n" * 10**6, BLANK),
    "blank lines in ARFF": (lambda: ARFF + b"\n" * 10**7, BLANK),
    "blank lines in a log": (lambda: ZEEK + b"\n" * 10**7, BLANK),
    "empty objects": (lambda: EVE + b"{}\n" * 10**7, BLANK),
    "columns": (lambda: b"a," * 4096 + b"a\n", "the limit is 4,096"),
    "fields of Zeek": (lambda: ZEEK.replace(b"\tts", b"\ta" * 9999 + b"\tts"), "limit is 4,096"),
    "attributes": (lambda: ARFF[:12] + b"@attribute a real\n" * 10**5 + b"@data\n", "is 4,096"),
    "columns of Parquet": (lambda: _parquet(1, 4097), "the limit is 4,096"),
    "rows of Parquet": (lambda: _parquet(10**8, 1), BOMB),
    "a table too large": (lambda: KDD_ROW + KDD_ROW.replace(b".25", b"") * 3 * 10**6, "not fit"),
    "deep JSON first": (lambda: b'{"a":' * 9999 + b"\n", "not one JSON object a line"),
    "deep JSON in a field": (lambda: _deep(b"proto"), "line 6 is not a whole JSON object"),
    "deep JSON aside": (lambda: _deep(b"other"), "line 6 is not a whole JSON object"),
    "a zip bomb": (lambda: _model(_manifest(), 1 << 26), "it would unpack to"),
    "a deep document": (lambda: _model("[" * 10**5), "recursion"),
    "a long document": (lambda: _model(_manifest(features=[0] * 5 * 10**6)), "too many values"),
    "a document of faults": (lambda: _model(_manifest(features=[0] * 499_000)), "features.0"),
    "classes": (lambda: _model(_manifest(classes=[*map(str, range(1001))])), "at most 1000"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit(refusal, name):
    make, cause = FILES[name]
    assert cause in refusal(make(), "inspect", "input")


def test_a_long_name_is_not_copied_for_each_of_its_addresses(refusal):
    reply = ["1700000000", "C1", "a" * 10**6, "1", "192.0.2.1," * 10**5]
    names = samples.zeek_text([["ts", "uid", "query", "qtype", "answers"], reply], "dns").encode()
    spoilt = ZEEK.replace(b"\t23\t", b"\tx\t") + b"torn\n" * 9
    assert "line 17" in refusal(ZEEK + names + spoilt, "detect", "input")


def _signature(flows):
    rest = 'scope = ["src"]\ntrigger = [{ when = "failed", sentence = "a" }]'
    return f'[[signature]]\nkind = "a"\nflows = "{flows}"\n{rest}'


RULES = {
    "size": ("--allow", "#" * (1 << 20) + "\n", "larger than 1 MiB"),
    "rules": ("--allow", "[[allow]]\nport = 1\n" * 5001, "at most 5000"),
    "lists": ("--allow", "a = " + "[" * 10**6, "nested too deeply"),
    "tables": ("--allow", "a = " + "{a=" * 10**5, "nested too deeply"),
    "a key": ("--allow", "a." * 500_000 + "a = 1", "at most 64 parts"),
    "a quoted key": ("--allow", "[" + '\'a\' . "\\"".' * 50_000 + "a]", "at most 64 parts"),
    "a long predicate": ("--signatures", _signature("failed or " * 200 + "empty"), "2000 char"),
    "negations": ("--signatures", _signature("not " * 490 + "failed"), "30 deep"),
    "sums": ("--signatures", _signature("1+" * 990 + "1 > 0"), "30 deep"),
    "brackets": ("--signatures", _signature("(" * 990 + "failed" + ")" * 990), "cannot read"),
}


@pytest.mark.parametrize("name", RULES)
def test_rules_past_a_limit(refusal, name):
    option, text, cause = RULES[name]
    assert cause in refusal(text.encode(), "detect", "sound.pcap", option, "input")


def test_a_flood_of_one_packet_is_no_bomb(tmp_path):
    """Only the times differ, and those are a microsecond apart."""
    count = PACKETS.free * 5 // 4
    records = np.frombuffer(bytearray(SYN * count), "<u4").reshape(count, -1)
    records[:, :2] += np.stack(np.divmod(np.arange(count, dtype="<u4"), 10**6), axis=1)
    (tmp_path / "flood").write_bytes(zstd.compress(PCAP + records.tobytes()))
    traffic = Traffic(tmp_path / "flood")
    assert sum(map(len, traffic)) and traffic.packets == count


def test_a_table_of_long_runs_is_no_bomb(tmp_path, cli):
    """As KDD99, whose floods are a million equal rows after some that differ."""
    draw = random.Random(0)
    normal = "".join(f"{draw.random()},{draw.random()},normal\n" for _ in range(20_000))
    flood = "1032,0,smurf\n" * LINES.free
    (tmp_path / "table").write_bytes(zstd.compress(f"a,b,label\n{normal}{flood}".encode()))
    found = json.loads(cli("inspect", tmp_path / "table", "--json").out)
    assert found["labels"] == {"smurf": LINES.free, "normal": 20_000}
