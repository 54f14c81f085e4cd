"""The files in deploy/."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from flowjury.core.config import parse_settings
from flowjury.sensor.settings import SensorSettings

DEPLOY = Path(__file__).parents[2] / "deploy"


def settings(with_examples):
    text = (DEPLOY / "sensor.toml").read_text()
    wanted = r"(?m)^# (\w+ = )" + "(?!.*# example)" * (not with_examples)
    return re.sub(wanted, r"\1", text)


def test_the_example_settings_show_the_defaults():
    found = parse_settings(settings(False).encode(), "sensor.toml", SensorSettings)
    assert found.model_dump() == SensorSettings(source=found.source, store=found.store).model_dump()


def test_the_example_settings_are_valid_and_name_every_key_of_the_tables():
    found = parse_settings(settings(True).encode(), "sensor.toml", SensorSettings)
    for table in ("retention", "outputs", "blocking"):
        assert tomllib.loads(settings(True))[table].keys() == dict(getattr(found, table)).keys()


@pytest.mark.parametrize("name", ["flowjury.service", "flowjury-console.service"])
def test_systemd_accepts_the_units(tool, tmp_path, name):
    text = (
        (DEPLOY / name).read_text().replace("/opt/flowjury/bin", str(Path(sys.executable).parent))
    )
    (tmp_path / name).write_text(text)
    command = [tool("systemd-analyze"), "verify", tmp_path / name]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, name in done.stdout + done.stderr) == (0, False), done.stderr
