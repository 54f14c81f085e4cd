import ast
import importlib.util
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import flowjury
from flowjury.core import kernel_cache
from flowjury.kernel import kernel
from flowjury.packets.byteorder import read32

PACKAGE = Path(flowjury.__file__).parent
LONG_AGO = (time.time() - 40 * 86_400,) * 2


@pytest.mark.parametrize("at", [1, -4])
def test_reads_outside_a_buffer_raise(at):
    with pytest.raises(IndexError):
        read32(np.zeros(4, np.uint8), at, True)


def test_the_cache_notices_a_change_in_a_callee_in_a_nested_package(tmp_path):
    package = tmp_path / "flowjury"
    (package / "a/b").mkdir(parents=True)
    for module in kernel_cache.sources(Path(kernel.__code__.co_filename)):
        copy = package / module.relative_to(PACKAGE)
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(module, copy)
    (package / "__init__.py").touch()
    (package / "a/b/__init__.py").write_text("from flowjury.a.b.inner import inner")
    head = f"from {kernel.__module__} import kernel\n"
    (package / "outer.py").write_text(
        f"{head}from flowjury.a import b\n@kernel\ndef outer(): return b.inner()"
    )
    program = "import logging; logging.basicConfig(level=20)\n"
    program += "from flowjury.outer import outer; print(outer())"

    def run(value):
        (package / "a/b/inner.py").write_text(f"{head}@kernel\ndef inner(): return {value}")
        environment = os.environ | {"FLOWJURY_CACHE": str(tmp_path / "cache")}
        done = subprocess.run(
            [sys.executable, "-Bc", program], cwd=tmp_path, env=environment, capture_output=True
        )
        return int(done.stdout), b"Compiling" in done.stderr

    assert [run(1), run(1), run(2)] == [(1, True), (1, False), (2, True)]


def imported_on_load(node, package):
    """The dotted names that a module imports outside its functions, in any form."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
    elif isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
        return
    elif not isinstance(node, ast.FunctionDef):
        for child in ast.iter_child_nodes(node):
            yield from imported_on_load(child, package)


def test_kernel_modules_import_only_in_the_form_that_the_cache_sees():
    files = {
        ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts): file
        for file in PACKAGE.rglob("*.py")
    }
    compiled = [file for file in files.values() if "@kernel" in file.read_text()]
    assert len(compiled) > 20
    for file in set().union(*map(kernel_cache.sources, compiled)):
        package = ".".join(file.parent.relative_to(PACKAGE.parent).parts)
        names = imported_on_load(ast.parse(file.read_text()), package)
        wanted = {files.get(name) or files.get(f"{name}.__init__") for name in names} - {None}
        assert wanted <= kernel_cache.imports(file), f"{file}: write `from flowjury... import`"


def double(value):
    return 2 * value


def compiles(value=21):
    """Whether a kernel that this process has not loaded yet has to be compiled."""
    fresh = kernel(double)
    assert fresh(value) == 2 * value
    return not fresh.stats.cache_hits


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FLOWJURY_CACHE", str(tmp_path))
    return tmp_path


def test_any_damage_to_the_cache_is_healed(cache):
    assert compiles(0.5)
    (other,) = cache.glob("*/*")
    assert compiles()
    (file,) = set(cache.glob("*/*")) - {other}
    good = file.read_bytes()
    code = len(good) // 4
    flipped = good[:code] + bytes([good[code] ^ 1]) + good[code + 1 :]
    for content in (b"", good[:-1], bytes(len(good)), flipped, other.read_bytes()):
        file.write_bytes(content)
        assert [compiles(), compiles()] == [True, False]
    for make in (lambda: (file / "kept").mkdir(parents=True), lambda: os.mkfifo(file)):
        file.unlink()
        make()
        assert [compiles(), compiles()] == [True, False]
    assert list(cache.rglob("kept"))
    shutil.rmtree(file.parent)
    file.parent.write_text("no folder")
    assert [compiles(), compiles()] == [True, False]


def test_only_our_own_unused_files_are_pruned_and_only_when_compiling(cache):
    def make(*names):
        for name in names:
            (cache / name).parent.mkdir(exist_ok=True)
            (cache / name).touch()
            os.utime(cache / name, LONG_AGO)
        return [cache / name for name in names]

    assert compiles()
    (used,) = cache.glob("*/*")
    os.utime(used, LONG_AGO)
    old, mixed, read = (f"meter-{digit * 16}" for digit in "abc")
    stale = make(
        f"{old}/meter._feed-7.py311.nbi",
        f"{old}/meter._feed-7.py311.1.nbc",
        f"{mixed}/meter._feed-{'0' * 32}.kernel",
    )
    kept = make(
        f"{read}/meter._feed-7.py311.nbi",
        f"{mixed}/notes.txt",
        "theirs/meter._feed-7.py311.nbi",
        "notes.txt",
    )
    os.utime(kept[0], (time.time(), LONG_AGO[1]))
    (cache / f"meter-{'d' * 16}").symlink_to("theirs")
    kernel_cache._prune.cache_clear()
    assert not compiles()
    assert all(file.exists() for file in stale)
    os.utime(used, (LONG_AGO[0], used.stat().st_mtime))  # as on a disk without access times
    assert compiles(0.5)
    assert not any(path.exists() for path in [*stale, cache / old])
    assert all(file.exists() for file in [*kept, used])
