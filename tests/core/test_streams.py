import bz2
import gzip
import lzma
import random

import pytest

from flowjury.core.decompress import zstd
from flowjury.core.streams import expand, open_stream
from flowjury.errors import InputError

DATA = random.Random(0).randbytes(1_200_000)
PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstd.compress]


@pytest.mark.parametrize("pack", [bytes, *PACKERS])
def test_compression_is_found_by_content(tmp_path, pack):
    (tmp_path / "x.txt").write_bytes(pack(DATA[:1000]) + pack(DATA[1000:]))
    with open_stream(tmp_path / "x.txt") as stream:
        assert DATA.startswith(stream.head)
        assert stream.read() == DATA
        assert not stream.cut_short


@pytest.mark.parametrize("pack", PACKERS)
def test_a_cut_archive_gives_what_came_before(tmp_path, pack):
    (tmp_path / "x").write_bytes(pack(DATA)[:-50_000])
    with open_stream(tmp_path / "x") as stream:
        read = stream.read()
    assert stream.cut_short
    assert len(read) > 800_000
    assert DATA.startswith(read)


def test_a_damaged_archive_is_named(tmp_path):
    (tmp_path / "x").write_bytes(b"\x1f\x8b" + DATA[:100])
    with pytest.raises(InputError, match="x: cannot be read"), open_stream(tmp_path / "x"):
        pass


def test_folders_expand_to_visible_files_once(tmp_path):
    for name in ["b", "a/c", ".git/d", ".DS_Store"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert expand([tmp_path, tmp_path / "b"]) == [tmp_path / "a/c", tmp_path / "b"]
