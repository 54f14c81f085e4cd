"""Freezing scikit-learn's trees and LightGBM's."""

from typing import Any, Literal, NamedTuple

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from flowjury.scoring.graph import Graph
from flowjury.scoring.nodes.forest import Forest
from flowjury.scoring.nodes.votes import Link
from flowjury.training.freezing.rules import add, add_softmax, supported

# The parts of a LightGBM split's `decision_type`, and two of its types of missing value.
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_TYPE_SHIFT = 1, 2, 2
_NONE_MISSING, _ZERO_IS_MISSING = 0, 1


class _Tree(NamedTuple):
    """A binary tree whose nodes are in any order, the root first."""

    children: np.ndarray  # [node, 2]; -1 at a leaf
    column: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    values: np.ndarray  # [node, output], for the outputs from `first_output` on
    first_output: int = 0


@add.register(DecisionTreeClassifier)
@add.register(ExtraTreesClassifier)
@add.register(RandomForestClassifier)
def _scikit_learn_trees(estimator: Any, graph: Graph, source: int) -> int:
    supported(estimator, estimator.n_outputs_ == 1, "one target")
    trees = [
        _Tree(
            children=np.column_stack([tree.children_left, tree.children_right]),
            column=tree.feature,
            threshold=tree.threshold,
            missing_left=tree.missing_go_to_left,
            values=tree.value[:, 0],
        )
        for tree in (member.tree_ for member in getattr(estimator, "estimators_", [estimator]))
    ]
    sums = graph.add(_forest(trees, len(estimator.classes_), "float32"), source)
    return graph.add(Link(function="normalise"), sums)


@add.register
def _lightgbm(estimator: LGBMClassifier, graph: Graph, source: int) -> int:
    header, *texts = estimator.booster_.model_to_string().split("end of trees")[0].split("\nTree=")
    settings = _fields(header)
    plain = settings["objective"] == "binary sigmoid:1" or "multiclass " in settings["objective"]
    supported(estimator, plain, "the binary or multiclass objective")
    supported(estimator, "average_output" not in settings, "boosting other than rf")
    outputs = int(settings["num_tree_per_iteration"])
    trees = [_boosted_tree(estimator, _fields(text), i % outputs) for i, text in enumerate(texts)]
    return add_softmax(graph, graph.add(_forest(trees, outputs, "float64"), source))


def _fields(text: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in text.splitlines())


def _boosted_tree(estimator: LGBMClassifier, fields: dict[str, str], output: int) -> _Tree:
    """One tree of LightGBM's text format. Splits come first; child `~i` is leaf `i`."""

    def numbers(name: str, dtype: type = np.int64) -> np.ndarray:
        return np.array(fields[name].split(), dtype=dtype)

    decision, threshold = numbers("decision_type"), numbers("threshold", np.float64)
    categorical, default_left = decision & _CATEGORICAL, decision & _DEFAULT_LEFT > 0
    missing_type = decision >> _MISSING_TYPE_SHIFT
    plain = not categorical.any() and _ZERO_IS_MISSING not in missing_type
    plain = plain and fields["is_linear"] == "0"
    supported(estimator, plain, "no categorical_feature, zero_as_missing or linear_tree")
    leaves = numbers("leaf_value", np.float64)
    children = np.column_stack([numbers("left_child"), numbers("right_child")])
    children = np.where(children < 0, len(children) + ~children, children)
    # Where training saw no missing value, LightGBM reads one as zero.
    missing_left = np.where(missing_type == _NONE_MISSING, threshold >= 0, default_left)
    after = (0, len(leaves))
    return _Tree(
        children=np.pad(children, [after, (0, 0)], constant_values=-1),
        column=np.pad(numbers("split_feature"), after),
        threshold=np.pad(threshold, after),
        missing_left=np.pad(missing_left, after),
        values=np.pad(leaves, (len(children), 0))[:, None],
        first_output=output,
    )


def _forest(trees: list[_Tree], outputs: int, precision: Literal["float32", "float64"]) -> Forest:
    roots = np.cumsum([0, *(len(tree.children) for tree in trees[:-1])])
    parts = [_arrays(tree, root) for tree, root in zip(trees, roots, strict=True)]
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    at_leaf = arrays["child"] < 0
    leaf = np.full(len(at_leaf), -1)
    answers, leaf[at_leaf] = np.unique(arrays.pop("values"), axis=0, return_inverse=True)
    return Forest(
        roots=roots,
        first_output=np.array([tree.first_output for tree in trees]),
        leaf=leaf,
        answers=answers,
        outputs=outputs,
        precision=precision,
        **arrays,
    )


def _arrays(tree: _Tree, root: int) -> dict[str, np.ndarray]:
    """The tree level by level, which puts each pair of children side by side."""
    levels = [np.zeros(1, np.int64)]
    while len(levels[-1]):
        below = tree.children[levels[-1]].ravel()
        levels.append(below[below >= 0])
    order = np.concatenate(levels)
    inner = tree.children[order, 0] >= 0
    return {
        "child": np.where(inner, root + 2 * inner.cumsum() - 1, -1),
        "column": np.where(inner, tree.column[order], -1),
        "threshold": np.where(inner, tree.threshold[order], 0),
        "missing_left": inner & (tree.missing_left[order] != 0),
        "values": tree.values[order[~inner]],
    }
