"""The comparison of judges: its folds leak nothing, and its members are monotone."""

import numpy as np
import pytest

from benchmarks.judges.comparison import inner_folds, is_right, leave_out, study_of
from benchmarks.judges.evidence import FACTS, File
from benchmarks.judges.members import Members, terms_of
from flowjury.detection.cases.score import Evidence
from flowjury.detection.signs.schema import built_in

SIGNS = built_in().signs
WEIGHTS = np.array([sign.weight for sign in SIGNS])


def evidence(random, leads, share=0.05):
    return Evidence(random.random((leads, len(SIGNS))) < share, *random.uniform(0, 5, (3, leads)))


def study(number, publisher, infected):
    facts = np.zeros(8, FACTS)
    facts["host"], facts["party"] = 1 << 40, np.arange(1, 9)
    facts["actor"] = facts["hostile"] = infected
    given = evidence(np.random.default_rng(number), 8, 0.04 if number % 2 else 0.02)
    group, fault = ("infection", "not found") if infected else ("ordinary", "")
    return study_of(File(str(number), group, publisher, given, facts, "", fault), SIGNS)


def studies(mislabelled=""):
    publishers = enumerate("aabbccddeeffgg")
    return [study(n, name, bool(n % 2) != (name == mislabelled)) for n, name in publishers]


def test_only_other_publishers_labels_bear_on_a_verdict():
    plain, own, other = (leave_out("a", studies(name))[1] for name in ("", "a", "b"))
    assert np.array_equal(plain.scores, own.scores)
    assert plain.thresholds == own.thresholds
    assert (plain.scores != other.scores).any(axis=1).all()
    assert plain.thresholds != other.thresholds


def test_inner_folds_keep_a_publisher_together():
    folds = inner_folds(studies())
    assert folds[::2].tolist() == folds[1::2].tolist()
    assert set(folds) == {0, 1, 2}


def test_members_are_monotone_even_where_the_labels_are_not():
    random = np.random.default_rng(0)
    taught, asked = evidence(random, 400), evidence(random, 20)
    terms = terms_of(taught, SIGNS)
    members = Members(
        terms, ((terms[:, 0] > 8) & (terms[:, 1] < 3) | (terms[:, 0] < 0)).astype(int)
    )
    added = np.eye(len(SIGNS), dtype=bool)[:, None] | asked.signs
    more = Evidence(np.vstack(added), *np.tile(asked[1:], len(SIGNS)))
    after = members(terms_of(more, SIGNS)).reshape(3, len(SIGNS), -1)
    change = (after - members(terms_of(asked, SIGNS))[:, None]) * np.sign(WEIGHTS)[:, None]
    assert change.min() > -1e-9
    assert (change.max(axis=(1, 2)) > 0).all()


@pytest.mark.parametrize(
    ("scores", "found"),
    [
        ([0.9, 0, 0, 0, 0, 0, 0, 0], True),
        ([0.4, 0, 0, 0, 0, 0, 0, 0], False),
        ([0.6, 0.7, 0.7, 0.7, 0.7, 0.7, 0, 0], False),  # the hostile party is sixth
        ([0.9, 0, 0, 0, 0, 0, 0, 0.6], False),  # another host is accused
    ],
)
def test_an_infection_is_found_by_the_rule_for_files(scores, found):
    infection = study(1, "a", infected=True)
    facts = infection.file.facts
    facts["hostile"][1:], facts["actor"][-1], facts["host"][-1] = False, False, 2 << 40
    assert is_right(infection, np.array(scores), 0.5) == found
