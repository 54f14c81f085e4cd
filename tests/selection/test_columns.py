import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from flowjury.learners.naive_bayes import NaiveBayes
from flowjury.selection.columns import as_encoded, declared_classes, encode, encode_target

nan = np.nan
ROWS = [["udp", 1.0], [None, None], ["tcp", 3.0]]
COLUMNS = {"proto": ["udp", None, "tcp"], "bytes": [1, None, 3]}
DECLARED = ["udp", "icmp", "tcp"]


@pytest.mark.parametrize(
    "table",
    [
        ROWS,
        np.array(ROWS, dtype=object),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS, schema_overrides={"proto": pl.Categorical}),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS, dtype=object),
        pd.DataFrame(COLUMNS).convert_dtypes(),
    ],
)
def test_text_is_nominal_with_sorted_values(table):
    encoded = as_encoded(table)
    assert encoded.columns.levels == (("tcp", "udp"), None)
    assert_array_equal(encoded.values, [[1, 1], [nan, nan], [0, 3]])


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame(COLUMNS, schema_overrides={"proto": pl.Enum(DECLARED)}),
        pd.DataFrame(COLUMNS).astype({"proto": pd.CategoricalDtype(DECLARED)}),
    ],
)
def test_declared_values_keep_their_order(table):
    encoded = as_encoded(table)
    assert encoded.columns.levels[0] == tuple(DECLARED)
    assert_array_equal(encoded.values[:, 0], [0, nan, 2])
    assert declared_classes(table["proto"]) == DECLARED


@pytest.mark.parametrize(
    "convert", [pl.DataFrame, pd.DataFrame, lambda d: as_encoded(pl.DataFrame(d))]
)
def test_later_tables_take_the_codes_of_training(convert):
    fitted = NaiveBayes().fit(pl.DataFrame(COLUMNS), [0, 1, 1])
    later = convert({"proto": ["gre", "udp"], "bytes": [5, 6]})
    assert_array_equal(encode(fitted, later, reset=False).values, [[nan, 5], [1, 6]])


@pytest.mark.parametrize("order", "CF")
def test_infinity_is_missing_and_the_input_is_untouched(order):
    given = np.array([[1, np.inf], [-np.inf, 2]], order=order)
    assert_array_equal(as_encoded(given).values, [[1, nan], [nan, 2]])
    assert np.isinf(given).sum() == 2


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        (pl.DataFrame({"bytes": [1], "proto": ["udp"]}), "same order"),
        (pl.DataFrame({"proto": ["udp"]}), "bytes"),
        (pl.DataFrame({"proto": ["udp"], "bytes": ["many"]}), "bytes must hold numbers"),
        (as_encoded(pl.DataFrame({"proto": [6], "bytes": [1]})), "proto is nominal in one"),
        (pl.DataFrame(COLUMNS).clear(), "rows and columns"),
    ],
)
def test_a_table_unlike_the_training_one_is_refused(table, complaint):
    fitted = NaiveBayes().fit(pl.DataFrame(COLUMNS), [0, 1, 1])
    with pytest.raises(ValueError, match=complaint):
        encode(fitted, table, reset=False)


def test_a_list_of_rows_has_no_feature_names():
    assert not hasattr(NaiveBayes().fit(ROWS, [0, 1, 1]), "feature_names_in_")


def test_an_unfitted_estimator_says_so():
    with pytest.raises(NotFittedError):
        encode(NaiveBayes(), ROWS, reset=False)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["b", "a", "b"], ["a", "b"]),
        (pl.Series(["b", "a", "b"], dtype=pl.Enum(["c", "b", "a"])), ["a", "b"]),
        (np.array([2, 0, 2]), [0, 2]),
        (np.array([70, -1, 70]), [-1, 70]),
        ([True, False, True], [False, True]),
    ],
)
def test_classes_are_those_that_occur_sorted(labels, classes):
    found, target = encode_target(labels)
    assert (found.tolist(), target.tolist()) == (classes, [1, 0, 1])


def test_missing_labels_are_refused():
    with pytest.raises(ValueError, match="missing labels"):
        encode_target(pl.Series(["a", None]))


def test_derived_values_are_worked_out_once_and_not_pickled():
    table, calls = as_encoded(ROWS), []

    def count(encoded):
        calls.append(encoded)
        return len(encoded)

    assert [table.derived(count), table.derived(count), table[:1].derived(count)] == [3, 3, 1]
    assert len(calls) == 2
    assert pickle.loads(pickle.dumps(table)).columns == table.columns


def test_an_encoded_table_can_be_cross_validated():
    table = as_encoded([["tcp"], ["udp"]] * 4)
    assert cross_val_score(NaiveBayes(), table, [0, 1] * 4, cv=2).tolist() == [1, 1]
