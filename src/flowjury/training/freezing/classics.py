"""Freezing flowjury's own C4.5, REPTree, stumps, naive Bayes and AdaBoost.M1."""

import numpy as np

from flowjury.learners.adaboost import AdaBoostM1
from flowjury.learners.naive_bayes import LEAST_LIKELIHOOD, NaiveBayes
from flowjury.learners.tree_classifier import TreeClassifier
from flowjury.scoring.graph import Graph
from flowjury.scoring.nodes.bayes import Bayes
from flowjury.scoring.nodes.tree import ManyWayTree
from flowjury.scoring.nodes.votes import Link, Vote
from flowjury.training.freezing.rules import add, add_member


@add.register
def _tree(learner: TreeClassifier, graph: Graph, source: int) -> int:
    tree = learner.tree_
    node = ManyWayTree(
        child=tree.child,
        branches=tree.branches,
        column=tree.feature,
        threshold=tree.threshold,
        share=tree.share,
        answer=tree.proba,
    )
    return graph.add(node, source)


@add.register
def _naive_bayes(learner: NaiveBayes, graph: Graph, source: int) -> int:
    node = Bayes(
        prior=learner.prior_,
        levels=np.array([len(table) for table in learner.tables_]),
        table=np.vstack(learner.tables_),
        step=learner.precision_,
        mean=learner.mean_,
        deviation=learner.deviation_,
        floor=LEAST_LIKELIHOOD,
    )
    return graph.add(Link(function="softmax"), graph.add(node, source))


@add.register
def _boosting(ensemble: AdaBoostM1, graph: Graph, source: int) -> int:
    members = [add_member(m, len(ensemble.classes_), graph, source) for m in ensemble.estimators_]
    if len(members) == 1:
        return members[0]
    ballots = [graph.add(Link(function="winner"), member) for member in members]
    votes = graph.add(Vote(weights=ensemble.estimator_weights_), *ballots)
    return graph.add(Link(function="softmax"), votes)
