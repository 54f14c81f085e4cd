"""Binary particle swarm search over subsets (Kennedy and Eberhart, 1997)."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

PULL = 2.0  # towards a particle's own best subset, and again towards the swarm's
TOP_SPEED = 4.0  # at which a bit still flips 1.8% of the time


def swarm(
    merit: Callable[[np.ndarray], float],
    columns: int,
    particles: int,
    iterations: int,
    random: np.random.RandomState,
) -> np.ndarray:
    """The best subset that any particle visited. A velocity is the log odds of holding a column.

    >>> wanted = np.array([True, False, False, True])
    >>> swarm(lambda subset: (subset == wanted).sum(), 4, 10, 20, np.random.RandomState(0))
    array([ True, False, False,  True])
    """
    shape = particles, columns
    velocity, best, best_merit = np.zeros(shape), np.zeros(shape, dtype=bool), np.zeros(particles)
    for _ in range(iterations):
        position = random.random(shape) < expit(velocity)
        merits = np.array([merit(subset) for subset in position])
        better = merits > best_merit
        best[better], best_merit[better] = position[better], merits[better]
        for goal in (best, best[best_merit.argmax()]):
            velocity += PULL * random.random(shape) * (goal.astype(int) - position)
        velocity = velocity.clip(-TOP_SPEED, TOP_SPEED)
    return best[best_merit.argmax()]
