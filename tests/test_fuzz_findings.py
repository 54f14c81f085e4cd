"""Inputs on which a parser once failed, cut down. Those that took memory are in test_limits."""

import json
import zipfile

import pytest

import flowjury
from flowjury.detection.signatures.predicate import Predicate
from flowjury.detection.signatures.schema import parse_signatures
from flowjury.errors import InputError
from flowjury.scoring.model_file import DOCUMENT, load_model
from flowjury.sensor.sources.lines import header_in
from testing import log_samples as samples

ZEEK = samples.LOGS["zeek"]
SIGNATURE = """[[signature]]
kind = "odd"
flows = "failed"
scope = ["src"]
trigger = [{when = "failed", sentence = "Odd."}]
"""
ALARM = {"scope": ["src"], "window": 60, "flows": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SIGNATURE.replace('"src"', '"src",' * 5000), "scope: .* at most 8"),
        (SIGNATURE + "rank = " + "9" * 5000, "not valid TOML"),
    ],
    ids=["a scope that recursed", "an integer too long for Python"],
)
def test_signatures(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_signatures(text, "rules")


def test_python_has_no_say_on_a_predicate(recwarn):
    assert Predicate("dst_port < 9or failed").names == {"dst_port", "failed"}
    assert not recwarn


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"alarms": {"odd": ALARM | {"packets": 10**400}}}, "packets"),
        ({"alarms": {"odd": ALARM | {"window": 1e-320}}}, "window"),
        ({"alarms": {"odd": ALARM | {"scope": ["src"] * 5000}}}, "scope"),
        ({"features": [{"name": "a", "categories": ["\ud800"]}]}, "surrogates"),
    ],
)
def test_a_manifest(tmp_path, fields, cause):
    sound = {"family": "table", "features": [{"name": "a"}], "classes": ["normal", "odd"]}
    document = {"format_version": 1, "nodes": [], "manifest": sound | fields}
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        archive.writestr(DOCUMENT, json.dumps(document))
    with pytest.raises(InputError, match=f"damaged: .*{cause}"):
        load_model(tmp_path / "model")


def test_text_in_a_row_is_no_header(tmp_path):
    """Whoever sends a request chooses some of what Zeek logs."""
    text = ZEEK.replace("\tC2\t", "\t#fields,a\t")
    (tmp_path / "conn.log").write_text(text)
    assert len(flowjury.read(tmp_path / "conn.log")) == 4
    assert header_in(text.encode(), -1).startswith("#path\tconn\n#fields\tts\t")


def test_a_duration_longer_than_a_clock_can_hold(cli, tmp_path):
    row = samples.unsw_raw_row("80", "", "0")
    (tmp_path / "raw.csv").write_text(samples.csv([row, [*row[:6], "1e38", *row[7:]]]))
    result = cli("detect", tmp_path / "raw.csv")
    assert result.status == 2
    assert "a value that no flow can have" in result.err
    assert "'dur'" in result.err
