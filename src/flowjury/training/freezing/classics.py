"""Freezing flowjury's own trees, naive Bayes, neighbours, searched networks and AdaBoost.M1."""

from flowjury.learners.ensembles.adaboost import AdaBoostM1
from flowjury.learners.naive_bayes import NaiveBayes
from flowjury.learners.neighbours import NearestNeighbours
from flowjury.learners.neural.network_search import NetworkSearch
from flowjury.learners.trees.cluster_tree import ClusterTree
from flowjury.learners.trees.tree_classifier import TreeClassifier
from flowjury.scoring.graph import Graph
from flowjury.scoring.nodes.votes import Link, WeightedVote
from flowjury.training.freezing.rules import add, add_member


@add.register
def _tree(learner: TreeClassifier, graph: Graph, source: int) -> int:
    return graph.add(learner.tree_.scorer(), source)


@add.register
def _naive_bayes(learner: NaiveBayes, graph: Graph, source: int) -> int:
    return graph.add(Link(function="softmax"), graph.add(learner.scorer(), source))


@add.register
def _neighbours(learner: NearestNeighbours, graph: Graph, source: int) -> int:
    return graph.add(learner.search_, source)


@add.register
def _cluster_tree(learner: ClusterTree, graph: Graph, source: int) -> int:
    return graph.add(learner.tree_, source)


@add.register
def _network_search(learner: NetworkSearch, graph: Graph, source: int) -> int:
    return add(learner.network_, graph, source)


@add.register
def _boosting(ensemble: AdaBoostM1, graph: Graph, source: int) -> int:
    members = [add_member(m, len(ensemble.classes_), graph, source) for m in ensemble.estimators_]
    if len(members) == 1:
        return members[0]
    hard_votes = [graph.add(Link(function="winner"), member) for member in members]
    votes = graph.add(WeightedVote(weights=ensemble.estimator_weights_), *hard_votes)
    return graph.add(Link(function="softmax"), votes)
