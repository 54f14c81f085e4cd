"""The rows that one expert learns from."""

from typing import NamedTuple

import numpy as np

from flowjury.lab.starter.plan import HARMLESS, Random
from flowjury.lab.starter.recipe import ExpertSpec
from flowjury.lab.starter.scenes import Scene
from flowjury.scoring.nodes.expert import between

_ROWS_OF_AN_ACTOR = 24
_ROWS_OF_A_RIVAL = 2  # few, so that two kinds that look alike do not cancel each other


class Examples(NamedTuple):
    rows: np.ndarray
    attack: np.ndarray


def examples(
    scene: Scene,
    expert: ExpertSpec,
    label: int,
    known: list[int],
    features: list[str],
    random: Random,
) -> Examples:
    """Records that the expert takes: of its own kind, against normal ones and `known` kinds."""
    flows = scene.flows
    taken = [between(flows[limit.feature], limit.least, limit.most) for limit in expert.limits]
    rows = np.flatnonzero(np.all([*taken, np.isin(scene.kind, [HARMLESS, *known])], axis=0))
    rows = rows[np.argsort(scene.actor[rows], kind="stable")]
    _, first, flow = np.unique(flows["flow_id"][rows], return_index=True, return_inverse=True)
    if expert.counted == "flows":
        news = np.bincount(first, minlength=len(rows))
    else:
        news = flows[f"new_{expert.counted}"][rows]
    actors, own = scene.actor[rows], scene.kind[rows] == label
    reach = _running(news, actors)
    attack = own & (reach >= expert.onset)
    # Such a record may still have the context that its flow had during the onset.
    stale = attack & (news == 0) & (reach[first][flow] < expert.onset)
    # An attack's first records, and a normal host's last, are nearest to the border between them.
    weights = np.select([stale, attack], [0, 1 / reach.clip(1)], reach.clip(1))
    most = np.where(own | (scene.kind[rows] == HARMLESS), _ROWS_OF_AN_ACTOR, _ROWS_OF_A_RIVAL)
    chosen = _sampled(2 * actors + attack, weights, most, random)
    matrix = np.array([flows[name][rows[chosen]] for name in features], np.float32).T
    return Examples(matrix, attack[chosen])


def _running(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Running totals that start anew with each of the sorted groups."""
    totals = np.cumsum(values)
    return totals - (totals - values)[np.searchsorted(groups, groups)]


def _sampled(
    groups: np.ndarray, weights: np.ndarray, most: np.ndarray, random: Random
) -> np.ndarray:
    """A few of each group, by weight and without replacement."""
    eligible = np.flatnonzero(weights)
    keys = random.exponential(size=len(eligible)) / weights[eligible]
    order = eligible[np.lexsort([keys, groups[eligible]])]
    return order[_running(np.ones(len(order)), groups[order]) <= most[order]]
