import json

import pytest

from testing.craft import write


@pytest.fixture
def detect(cli, tmp_path):
    """The incidents that `detect --json` finds in some packets."""

    def run(packets, *options):
        result = cli("detect", write(tmp_path / "in.pcap", packets), "--json", *options)
        assert result.status == 0, result.err
        run.notes = result.err
        return [json.loads(line) for line in result.out.splitlines()]

    return run
