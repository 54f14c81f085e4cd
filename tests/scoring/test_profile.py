import json

import numpy as np
import polars as pl
import pytest

from flowjury.errors import InputError
from flowjury.scoring.model_file import DOCUMENT, load_model, save_model
from flowjury.scoring.profile import distances
from flowjury.training.profile.baseline import baseline
from flowjury.training.train import train
from testing.labelled import labelled_flows, labelled_table
from tests.scoring.test_model_file import npy, pack, unpack

ROWS = labelled_flows(5000, seed=1)[0]
USUAL = {"proto": "tcp", "rate": 0.0, "bytes": 500, "noise": 0.0, "service": "dns", "replied": True}


def rows(*changes):
    return pl.DataFrame([USUAL | change for change in changes])


@pytest.fixture(scope="module")
def fused():
    return train(labelled_table(1500), "fused:c45,logistic", target="attack", false_alarms="2%")


@pytest.mark.parametrize(("count", "k"), [(1, 1), (63, 63), (65, 3), (700, 2), (700, 100)])
def test_distances_are_those_of_a_full_search(count, k):
    random = np.random.default_rng(count)
    centres = random.normal(0, 5, size=(6, 7))
    points, prototypes = (
        (centres[random.integers(6, size=n)] + random.normal(size=(n, 7))).astype(np.float32)
        for n in (300, count)
    )
    full = np.sort(np.linalg.norm(points[:, None] - prototypes, axis=2), axis=1)
    np.testing.assert_allclose(distances(points, prototypes, k), full[:, :k].mean(axis=1), 1e-5)


@pytest.mark.parametrize(("width", "k"), [(3, 1), (2, 0), (2, 5)])
def test_distances_refuse_what_does_not_fit(width, k):
    with pytest.raises(ValueError, match=r"width|k must"):
        distances(np.zeros((1, width)), np.zeros((4, 2)), k)


def test_distances_are_the_same_to_the_bit_in_any_batch(fused):
    whole = fused.profile.distances(ROWS)
    for start, size in [(0, 0), (0, 1), (4097, 1), (3, 7), (5, 1025)]:
        part = fused.profile.distances(ROWS.slice(start, size))
        np.testing.assert_array_equal(part, whole[start : start + size])


def test_only_the_profiles_own_objection_is_an_anomaly(fused):
    frame = rows({}, {"bytes": 10**9}, {"noise": 40.0, "rate": 6.0, "proto": "udp"})
    frame = frame.with_columns(replied=pl.Series([True, True, False]))
    assert (fused.profile.distances(frame) > fused.profile.threshold).tolist() == [0, 1, 1]
    together, alone = (fused.verdicts(frame, profile=asked)[0] for asked in (True, False))
    assert [fused.classes[c] for c in together] == ["normal", "anomaly", "flood"]
    assert [fused.classes[c] for c in alone] == ["normal", "normal", "flood"]


def test_the_fused_score_is_above_the_threshold_for_just_the_flagged_rows(fused):
    classes, scores = fused.verdicts(ROWS)
    assert (classes == fused.classes.index("anomaly")).any()
    flagged = classes != fused.classes.index("normal")
    np.testing.assert_array_equal(scores > fused.manifest.threshold, flagged)


def test_votes_are_each_members_own_scores():
    table = labelled_table()
    votes = train(table, "vote:c45,logistic").votes(ROWS)
    assert list(votes) == ["c45", "logistic"]
    for name, scores in votes.items():
        alone = train(table, name)
        np.testing.assert_allclose(scores, alone.verdicts(ROWS)[1])
        np.testing.assert_array_equal(alone.votes(ROWS)[name], alone.verdicts(ROWS)[1])


@pytest.mark.parametrize(
    ("juror", "feature", "value"),
    [("classifiers", "rate", 5.0), ("classifiers", "bytes", 150), ("profile", "noise", 9e3)],
)
def test_the_first_reason_is_the_feature_that_is_off(fused, juror, feature, value):
    (reasons,) = fused.explain(rows({feature: value}), juror)
    assert (reasons[0].feature, reasons[0].value) == (feature, value)
    assert reasons[0].usual == pytest.approx(USUAL[feature], rel=0.05, abs=0.2)
    assert reasons[0].share > 0.8
    assert fused.explain(ROWS[:0], juror) == []


def test_a_baseline_has_a_profile_and_nothing_else(tmp_path):
    save_model(baseline(labelled_table()), tmp_path / "m")
    model, frame = load_model(tmp_path / "m"), rows({}, {"noise": 1e300})
    assert not model.has_classifiers and list(model.votes(frame)) == ["profile"]
    classes, scores = model.verdicts(frame)
    assert [model.classes[c] for c in classes] == ["normal", "anomaly"]
    assert 0 < scores[0] < 0.5 < scores[1] < 1
    assert model.verdicts(frame, profile=False)[0].tolist() == [0, 0]


def test_round_trip(fused, tmp_path):
    save_model(fused, tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert loaded.usual == fused.usual and loaded.usual["replied"] is True
    np.testing.assert_array_equal(loaded.verdicts(ROWS), fused.verdicts(ROWS))


@pytest.mark.parametrize(
    ("edit", "arrays", "cause"),
    [
        (lambda d: d["profile"].update(k=10**6), {}, "k is out of range"),
        (lambda d: d["profile"].update(threshold=float("nan")), {}, "threshold"),
        (lambda d: d["profile"]["features"].append("ttl"), {}, "not declared"),
        (lambda d: d["profile"]["features"].pop(), {}, "columns is out of range"),
        (lambda d: d["manifest"]["members"].update(x=999), {}, "member x does not fit"),
        (lambda d: d["manifest"]["usual"].update(proto="gre"), {}, "usual value"),
        (lambda d: d["manifest"]["usual"].update(rate="fast"), {}, "usual value"),
        (len, {"prototypes": np.zeros((5, 2), "f4")}, "wrong width"),
        (len, {"prototypes": np.full((5, 2), 1e30)}, "too far out"),
        (len, {"ladder": np.array([[1.0, 0.5], [0.5, 0.6]])}, "does not ascend"),
        (len, {"ladder": np.zeros((0, 2))}, "wrong shape"),
        (len, {"factor": np.ones(2)}, "factor has 2 entries"),
    ],
)
def test_a_damaged_profile_is_refused(fused, tmp_path, edit, arrays, cause):
    save_model(fused, tmp_path / "m")
    members = unpack(tmp_path / "m")
    edit(document := json.loads(members[DOCUMENT]))
    members |= {f"profile/{name}.npy": npy(array) for name, array in arrays.items()}
    pack(tmp_path / "m", {**members, DOCUMENT: json.dumps(document)})
    with pytest.raises(InputError, match=cause):
        load_model(tmp_path / "m")
