"""Fits the experts of one variant, and freezes them as a vote of members."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from flowjury.flows.features.catalog import FEATURE_VERSION, FEATURES
from flowjury.lab.starter.examples import Examples
from flowjury.lab.starter.recipe import AttackKind, ExpertSpec, StarterRecipe, Variant, parts_of
from flowjury.readers.datasets.table import NORMAL
from flowjury.scoring.graph import INPUT, Graph
from flowjury.scoring.manifest import Manifest, ModelFeature, Training
from flowjury.scoring.model import Model
from flowjury.scoring.nodes.columns import Join, Select
from flowjury.scoring.nodes.dense import Dense
from flowjury.scoring.nodes.expert import Expert
from flowjury.scoring.nodes.votes import Link, WeightedVote
from flowjury.scoring.reasons import Value
from flowjury.training.freezing import freeze_graph
from flowjury.training.registry import LEARNERS


class Lesson(NamedTuple):
    kind: AttackKind
    expert: ExpertSpec
    examples: Examples


def features_of(recipe: StarterRecipe, variant: Variant) -> list[str]:
    experts = [expert for kind in recipe.kind for expert in kind.experts(variant)]
    terms = [term for expert in experts for term in (*expert.takes, *expert.directions(variant))]
    used = {name for term in terms for name in parts_of(term)}
    return [name for name in FEATURES if name in used]


def fit(
    recipe: StarterRecipe,
    variant: Variant,
    lessons: Sequence[Lesson],
    usual: dict[str, Value],
    training: Training,
) -> Model:
    features = features_of(recipe, variant)
    graph = Graph(len(features))
    terms = _add_ratios(
        graph, features, (t for each in lessons for t in each.expert.directions(variant))
    )
    source, matrices = len(graph.steps), [graph.run(each.examples.rows) for each in lessons]
    alarms = {lesson.kind.name: lesson.kind.alarm for lesson in lessons}
    members = {}
    for seed, (name, options) in enumerate(recipe.members.items(), training.seed or 0):
        margins = []
        for lesson, matrix in zip(lessons, matrices, strict=True):
            settings = {**recipe.trees, **options, "random_state": seed}
            expert = _expert(lesson, matrix, terms, lesson.expert.directions(variant), settings)
            margins.append(graph.add(expert, source, INPUT))
        kinds = [list(alarms).index(lesson.kind.name) for lesson in lessons]
        members[name] = _add_probabilities(graph, margins, kinds)
    graph.add(WeightedVote(weights=np.full(len(members), 1 / len(members))), *members.values())
    manifest = Manifest(
        description=" ".join(recipe.descriptions[variant].split()),
        family="flows",
        feature_version=FEATURE_VERSION,
        partial_records=variant == "captures",
        features=tuple(
            ModelFeature(name=f, categories=FEATURES[f].categories or None) for f in features
        ),
        target="attack",
        classes=(NORMAL, *alarms),
        threshold=recipe.threshold,
        members=members,
        usual=usual,
        alarms=alarms,
        training=training,
    )
    return Model(manifest, graph)


def _add_ratios(graph: Graph, features: list[str], terms: Iterable[str]) -> list[str]:
    """Append the logarithms of the ratios to the features, and name all the columns."""
    ratios = [term for term in dict.fromkeys(terms) if term not in features]
    columns = np.array([[features.index(name) for name in parts_of(term)] for term in ratios], int)
    if ratios:
        sides = [graph.add(Select(columns=side), INPUT) for side in columns.T]
        logarithms = [graph.add(Link(function="log"), side) for side in sides]
        graph.add(Join(), INPUT, graph.add(WeightedVote(weights=np.array([1, -1])), *logarithms))
    return features + ratios


def _expert(
    lesson: Lesson, matrix: np.ndarray, terms: list[str], directions: dict[str, int], settings: dict
) -> Expert:
    columns = np.array([terms.index(term) for term in directions])
    learner = LEARNERS["lightgbm"].make(**settings, monotone_constraints=[*directions.values()])
    forest = freeze_graph(learner.fit(matrix[:, columns], lesson.examples.attack)).steps[0].node
    fields, limits = dict(forest), lesson.expert.limits
    fields["column"] = np.where(fields["child"] < 0, -1, columns[fields["column"]])
    return Expert(
        **fields,
        limited=np.array([terms.index(limit.feature) for limit in limits]),
        least=np.array([limit.least for limit in limits]),
        most=np.array([limit.most for limit in limits]),
    )


def _add_probabilities(graph: Graph, margins: list[int], kinds: list[int]) -> int:
    """Each expert's margin is against the normal class, and a kind has the sum of its experts."""
    experts, classes = len(margins) + 1, max(kinds) + 2
    with_normal = Dense(weights=np.eye(experts)[1:], bias=np.zeros(experts))
    shares = graph.add(
        Link(function="softmax"), graph.add(with_normal, graph.add(Join(), *margins))
    )
    pooled = np.eye(classes)[[0, *np.add(kinds, 1)]]
    return graph.add(Dense(weights=pooled, bias=np.zeros(classes)), shares)
