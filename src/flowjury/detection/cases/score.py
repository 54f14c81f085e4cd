"""How strongly the evidence says that a host is compromised, in log-odds over the prior.

A host's score is that of its worst *lead*: its dealings with one party, or what it did alone.
Nothing is summed over flows or over parties, so more traffic of the same sort adds nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowjury.detection.signs.schema import Sign

ACCUSES, GRAVE = 6.0, 10.0  # the scores of a case, and of a high one
# A party tells against the host's other leads if it has this much by itself, and a rare sign in it.
SUPPORTS, RARE = 4.0, 3.0
MOST_CONTEXT = 3.0
WORTH_JUDGING = ACCUSES - MOST_CONTEXT

_SHARE_OF_OTHER = 0.75  # of what it has beyond that
_MOST_OF_OTHER, _MOST_OF_HOST, _MOST_OF_ALARMS = 2.5, 2.5, 2.0


class Evidence(NamedTuple):
    """For each lead. The last three are of its host at about that time, and never negative.

    signs: [lead, sign], whether it shows each sign of the catalog.
    other: the score of the worst party that is suspect for another reason.
    host: the score of what the host did alone.
    alarms: the weight of its gravest alarm.
    """

    signs: np.ndarray
    other: np.ndarray
    host: np.ndarray
    alarms: np.ndarray


class FixedWeights:
    """The judge that adds up the weights which the signs declare."""

    def __init__(self, signs: Sequence[Sign]) -> None:
        self.weights = np.array([sign.weight for sign in signs], np.float32)
        self.families = np.unique([sign.family for sign in signs], return_inverse=True)[1]

    def alone(self, signs: np.ndarray) -> np.ndarray:
        """Of each family, the weightiest sign for guilt and the weightiest for innocence."""
        scores = np.zeros(len(signs))
        for family in np.unique(self.families[signs.any(axis=0)]):
            own = self.families == family
            weights = signs[:, own] * self.weights[own]
            scores += weights.max(axis=1, initial=0) + weights.min(axis=1, initial=0)
        return scores

    def __call__(self, evidence: Evidence) -> np.ndarray:
        context = (
            np.clip(_SHARE_OF_OTHER * (evidence.other - WORTH_JUDGING), 0, _MOST_OF_OTHER)
            + np.minimum(evidence.host, _MOST_OF_HOST)
            + np.minimum(evidence.alarms, _MOST_OF_ALARMS)
        )
        return self.alone(evidence.signs) + np.minimum(context, MOST_CONTEXT)
