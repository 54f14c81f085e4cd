import re
from pathlib import Path

from flowjury.training.build import make_learner
from flowjury.training.registry import LEARNERS, SELECTORS

MANUAL = (Path(__file__).parents[2] / "docs/reference/learners.md").read_text()


def test_every_name_is_in_the_manual():
    assert [name for name in [*LEARNERS, *SELECTORS] if not re.search(f"`{name}[`:]", MANUAL)] == []


def test_the_toml_example_builds(tmp_path):
    (tmp_path / "s.toml").write_text(re.search("```toml\n(.*?)```", MANUAL, re.DOTALL)[1])
    assert len(make_learner(str(tmp_path / "s.toml")).estimator.estimator.estimators) == 3
