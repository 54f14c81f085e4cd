import re
from pathlib import Path

from flowjury.training.build import make_learner
from flowjury.training.registry import LEARNERS, SELECTORS
from tests.labelled import write_labelled_flows

MANUAL = (Path(__file__).parents[2] / "docs/models.md").read_text()


def example(language):
    return re.search(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


def test_every_name_is_in_the_manual():
    assert [name for name in [*LEARNERS, *SELECTORS] if not re.search(f"`{name}[`:]", MANUAL)] == []


def test_the_toml_example_builds(tmp_path):
    (tmp_path / "s.toml").write_text(example("toml"))
    assert len(make_learner(str(tmp_path / "s.toml")).estimator.estimator.estimators) == 3


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_labelled_flows("train.csv")
    write_labelled_flows("test.csv", seed=1)
    exec(example("python"), {})
    assert float(capsys.readouterr().out) > 0.85
