import numpy as np
import polars as pl
import pytest

from flowjury.errors import InputError
from flowjury.evaluation.duplicates import duplicate_groups, fingerprints
from flowjury.evaluation.splits import by_attack, by_time, hold_out, k_fold
from flowjury.readers.datasets.table import Dataset

GROUPS = np.tile(np.arange(100), 3)
LABELS = np.where(GROUPS < 80, "normal", "scan")


def straddles(split):
    return bool(set(GROUPS[split.train]) & set(GROUPS[split.test]))


def test_folds_are_stratified_and_test_each_row_once():
    folds = k_fold(LABELS, 5, groups=GROUPS)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(300))
    assert [np.sum(LABELS[fold.test] == "scan") for fold in folds] == [12] * 5
    assert not any(map(straddles, folds))


def test_plain_splits_let_duplicates_straddle():
    assert not straddles(hold_out(LABELS, groups=GROUPS))
    assert straddles(hold_out(LABELS)) and straddles(k_fold(LABELS, stratify=False)[0])


def test_the_seed_decides():
    first, again, other = (hold_out(LABELS, seed=seed).test.tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_rows_of_one_time_stay_together():
    assert by_time(np.array([1, 2, 2, 2, 3, 3]), 0.5).test.tolist() == [4, 5]
    assert by_time(np.array([1, 2, 2, 2]), 0.25).test.tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="same time"):
        by_time(np.array([2, 2]))


def test_a_left_out_attack_takes_its_twins_out_of_training():
    kinds = np.array(["normal", "normal", "scan", "flood", "flood"])
    (split,) = by_attack([kinds == "scan"], kinds == "normal", 0.5, groups=np.r_[0, 1, 2, 2, 3])
    assert kinds[split.test].tolist() == ["normal", "scan"]
    assert 3 not in split.train and 4 in split.train


def test_a_flows_records_go_together_with_their_twins():
    frame = pl.DataFrame({"flow_id": [1, 1, 2, 2, 3], "start": 0, "bytes": [5, 6, 6, 7, 8]})
    assert duplicate_groups(Dataset(frame, ("bytes",), "flows", True)).tolist() == [0, 0, 0, 0, 1]


def test_twins_are_found_whatever_types_their_files_gave_them():
    one = pl.DataFrame({"a": [1, 0, None], "b": ["tcp", "udp", None], "c": [1, 0, 1]})
    other = pl.DataFrame({"a": [1.0, -0.0, np.inf], "b": one["b"], "c": ["1", "0", "1"]})
    other = other.cast({"b": pl.Enum(["udp", "tcp"])})
    assert fingerprints(one, "abc").tolist() == fingerprints(other, "abc").tolist()
    assert len(set(fingerprints(one, "b"))) == 3
