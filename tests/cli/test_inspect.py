import json
from importlib import resources

import numpy as np
import pytest

from testing.log_samples import LOGS


@pytest.fixture
def inspect(cli, tmp_path):
    def run(text, *options):
        (tmp_path / "input").write_text(text)
        return cli("inspect", tmp_path / "input", *options)

    return run


def test_flaws_in_a_table(inspect):
    rows = ["1,5,x,normal", "1,5,x,normal", "1,5,x,dos", "inf,,x,dos", "2,6,x,"]
    found = json.loads(inspect("\n".join(["a,b,c,label", *rows]), "--json").out)
    expected = {
        "format": "CSV",
        "rows": 5,
        "labels": {"dos": 2, "normal": 2},
        "unlabelled": 1,
        "duplicates": 1,
        "conflicting": 3,
        "missing": {"b": 1},
        "infinite": {"a": 1},
        "constant": ["c"],
    }
    assert {name: found[name] for name in expected} == expected


def test_a_column_that_nearly_predicts_the_label_is_named(inspect):
    random = np.random.default_rng(0)
    attack = random.random(2000) < 0.03
    rows = [
        f"{254 if bad else 31},{random.random()},u{number},{int(bad)}"
        for number, bad in enumerate(attack)
    ]
    found = json.loads(inspect("\n".join(["ttl,noise,token,label", *rows]), "--json").out)
    assert found["predictors"] == {"ttl": 1.0}


def test_labels_cannot_drive_the_terminal(inspect):
    shown = inspect("a,label\n1,normal\n2,[red]x\x1b[2J\n").out
    assert r"[red]x\x1b[2J (1)" in shown
    assert "\x1b" not in shown


def test_a_log(inspect):
    found = json.loads(inspect(LOGS["nfdump"], "--json").out)
    assert (found["format"], found["rows"], found["flows"]) == ("nfdump CSV", 6, 4)
    assert found["first_seen"] == "2023-11-14T22:13:20+00:00"


def test_a_capture(cli):
    found = json.loads(
        cli("inspect", next(resources.files("flowjury").rglob("*.pcap.gz")), "--json").out
    )
    assert found["format"].startswith("pcap")
    assert found["packets"] > found["rows"] > 0


def test_a_model(cli, tmp_path):
    rows = "".join(f"{n},{'scan' if n > 60 else 'normal'}\n" for n in range(100))
    (tmp_path / "table").write_text("size,label\n" + rows)
    cli("train", tmp_path / "table", "-o", tmp_path / "model", "--learner", "c45")
    found = json.loads(cli("inspect", tmp_path / "model", "--json").out)
    assert (found["format"], found["features"]) == ("flowjury model", ["size"])
    assert "flowjury model" in cli("inspect", tmp_path / "model").out


def test_bad_input_gets_one_line(inspect):
    result = inspect("a,b,c\n1,2,3\n4,5\n")
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
