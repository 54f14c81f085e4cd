"""Freezing the learners that are made of other learners."""

import numpy as np

from flowjury.learners.balanced import Balanced
from flowjury.learners.ensembles.bagging import Bagging
from flowjury.learners.ensembles.stacking import Stacking
from flowjury.learners.ensembles.voting import Voting
from flowjury.learners.numeric import Numeric
from flowjury.learners.selected import Selected
from flowjury.scoring.graph import Graph
from flowjury.scoring.nodes.columns import Join, Select
from flowjury.scoring.nodes.votes import Link, WeightedVote
from flowjury.training.freezing.rules import add, add_member


@add.register
def _numeric(learner: Numeric, graph: Graph, source: int) -> int:
    rows = graph.add(learner.encoder_, source)
    if learner.transformers_:
        numeric, indicators = np.split(np.arange(graph.widths[rows]), [learner.n_numeric_])
        numbers = graph.add(Select(columns=numeric), rows) if len(indicators) else rows
        for transformer in learner.transformers_:
            numbers = add(transformer, graph, numbers)
        if len(indicators):
            numbers = graph.add(Join(), numbers, graph.add(Select(columns=indicators), rows))
        rows = numbers
    return add_member(learner.estimator_, len(learner.classes_), graph, rows)


@add.register
def _selected(learner: Selected, graph: Graph, source: int) -> int:
    kept = graph.add(Select(columns=learner.support_), source)
    return add_member(learner.estimator_, len(learner.classes_), graph, kept)


@add.register
def _balanced(learner: Balanced, graph: Graph, source: int) -> int:
    return add_member(learner.estimator_, len(learner.classes_), graph, source)


def _add_members(ensemble: Bagging | Stacking | Voting, graph: Graph, source: int) -> list[int]:
    classes = len(ensemble.classes_)
    return [add_member(member, classes, graph, source) for member in ensemble.estimators_]


@add.register
def _bagging(ensemble: Bagging, graph: Graph, source: int) -> int:
    members = _add_members(ensemble, graph, source)
    return graph.add(WeightedVote(weights=np.full(len(members), 1 / len(members))), *members)


@add.register
def _voting(ensemble: Voting, graph: Graph, source: int) -> int:
    voters, weights = [], []
    members = _add_members(ensemble, graph, source)
    for weight, member in zip(ensemble.weights_, members, strict=True):
        voters.append(member)
        weights.append(weight * (1 - ensemble.hard_vote_share))
        if ensemble.hard_vote_share:
            voters.append(graph.add(Link(function="winner"), member))
            weights.append(weight * ensemble.hard_vote_share)
    return graph.add(WeightedVote(weights=np.array(weights)), *voters)


@add.register
def _stacking(ensemble: Stacking, graph: Graph, source: int) -> int:
    features = graph.add(Join(), *_add_members(ensemble, graph, source))
    return add_member(ensemble.final_estimator_, len(ensemble.classes_), graph, features)
