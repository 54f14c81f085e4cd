"""A decision stump (Iba and Langley, 1992)."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy
from sklearn.utils.validation import check_is_fitted

from flowjury.errors import printable
from flowjury.learners.trees.tree import Tree
from flowjury.learners.trees.tree_classifier import TreeClassifier
from flowjury.selection.columns import Encoded, in_threads, thread_count
from flowjury.selection.contingency import Workspace, tally, workspace
from flowjury.selection.cuts import NOISE, best_cut, midpoint
from flowjury.selection.ranks import Ranks, rank_table


class Question(NamedTuple):
    value: float  # the threshold, or the nominal code
    counts: np.ndarray  # [yes, no or missing; class]


class DecisionStump(TreeClassifier):
    """The one question that leaves the least entropy. A weak learner, meant for boosting.

    It asks whether a number is at most `value_`, or whether a nominal column has the code `value_`.
    A missing value is a third answer. `counts_` holds the class weights of the three.

    In `tree_`, the last child answers for missing values: it has the whole share and no value leads
    to it. The children of a nominal question repeat the "no" answer.

    >>> print(DecisionStump().fit([[1], [2], [8], [None]], ["ok", "ok", "bad", "odd"]).describe())
    x0 <= 5: ok (2)
    x0 > 5: bad (1)
    x0 is missing: odd (1)
    """

    def __init__(self, *, n_jobs: int | None = -1) -> None:
        self.n_jobs = n_jobs

    def _grow(self, table: Encoded, cases: np.ndarray) -> Tree:
        ranks = table.derived(rank_table, self.n_jobs)

        def ask(columns: np.ndarray) -> list[Question]:
            work = workspace(len(cases), len(self.classes_))
            return [_best_question(ranks, column, cases, work) for column in columns]

        groups = np.array_split(np.arange(table.shape[1]), thread_count(self.n_jobs))
        questions = [
            q for asked in in_threads(ask, groups, self.n_jobs, ranks.of.size) for q in asked
        ]
        entropy = np.array([_nats(question.counts).sum() for question in questions])
        self.feature_ = _first_least(entropy, cases["weight"].sum())
        self.value_, self.counts_ = questions[self.feature_]
        return self._as_tree(table.columns.cardinality[self.feature_])

    def _as_tree(self, levels: int) -> Tree:
        answers = (np.arange(levels) != self.value_).astype(int) if levels else [0, 1]
        counts = np.vstack([self.counts_.sum(axis=0), self.counts_[[*answers, 2]]])
        answering = np.where(counts.any(axis=1, keepdims=True), counts, counts[0])
        root = np.arange(len(counts)) == 0
        return Tree(
            feature=np.where(root, self.feature_, -1).astype(np.int32),
            threshold=np.where(root & (not levels), self.value_, np.nan),
            child=np.where(root, 1, -1).astype(np.int32),
            branches=np.where(root, len(counts) - 1, 0).astype(np.int32),
            share=(root | root[::-1]).astype(np.float64),
            counts=counts,
            proba=answering / answering.sum(axis=1, keepdims=True),
        )

    def describe(self) -> str:
        """The three answers, one a line."""
        check_is_fitted(self, "tree_")
        tests = [(f"<= {self.value_:.12g}", 1), (f"> {self.value_:.12g}", 2)]
        if levels := self.columns_.levels[self.feature_]:
            code = int(self.value_)
            tests = [(f"= {levels[code]}", 1 + code), (f"!= {levels[code]}", 1 if code else 2)]
            tests = tests[: len(levels)]
        name = self.columns_.labels[self.feature_]
        return "\n".join(
            printable(f"{name} {test}: {self.tree_.leaf_text(node, self.classes_)}")
            for test, node in [*tests, ("is missing", -1)]
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


def _nats(counts: np.ndarray) -> np.ndarray:
    """The entropy of each row of class weights, times its sum."""
    weight = counts.sum(axis=-1)
    return xlogy(weight, weight) - xlogy(counts, counts).sum(axis=-1)


def _first_least(entropy: np.ndarray, weight: float) -> int:
    return int((entropy <= entropy.min() + NOISE * weight).argmax())


def _best_question(ranks: Ranks, column: int, cases: np.ndarray, work: Workspace) -> Question:
    size, classes = ranks.sizes[column], len(work.totals)
    values = ranks.values[ranks.starts[column] :][:size]
    known, filled = tally(ranks.of[column], size, cases, work)
    cells = work.cells[:known]

    def weigh(some: np.ndarray) -> np.ndarray:
        return np.bincount(some["label"], some["weight"], minlength=classes)

    missing, weight = weigh(work.cells[known:filled]), cells["weight"].sum()
    if ranks.nominal[column]:
        yes = np.zeros((size, classes))
        np.add.at(yes, (cells["rank"], cells["label"]), cells["weight"])
        no = yes.sum(axis=0) - yes
        code = _first_least(_nats(yes) + _nats(no), weight)
        return Question(float(code), np.array([yes[code], no[code], missing]))
    at = best_cut(cells, values, 0.0, 0.0, NOISE * weight, work).at
    if at:
        threshold = midpoint(*values[cells["rank"][at - 1 : at + 1]])
    else:
        at, threshold = known, values[cells["rank"][-1]] if known else 0.0
    return Question(float(threshold), np.array([weigh(cells[:at]), weigh(cells[at:]), missing]))
