import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import flowjury
from flowjury.packets.octets import read32


@pytest.mark.parametrize("at", [1, -4])
def test_reads_outside_a_buffer_raise(at):
    with pytest.raises(IndexError):
        read32(np.zeros(4, np.uint8), at, True)


def test_the_cache_notices_a_change_in_a_callee(tmp_path):
    package = tmp_path / "flowjury"
    package.mkdir()
    shutil.copy(Path(flowjury.__file__).with_name("kernel.py"), package)
    (package / "__init__.py").touch()
    head = "from flowjury.kernel import kernel\n"
    (package / "outer.py").write_text(
        f"{head}from flowjury.inner import inner\n@kernel\ndef outer(): return inner()"
    )
    program = "import logging; logging.basicConfig(level=20)\n"
    program += "from flowjury.outer import outer; print(outer())"

    def run(value):
        (package / "inner.py").write_text(f"{head}@kernel\ndef inner(): return {value}")
        environment = os.environ | {"FLOWJURY_CACHE": str(tmp_path / "cache")}
        done = subprocess.run(
            [sys.executable, "-Bc", program], cwd=tmp_path, env=environment, capture_output=True
        )
        return int(done.stdout), b"Compiling" in done.stderr

    assert [run(1), run(1), run(2)] == [(1, True), (1, False), (2, True)]
