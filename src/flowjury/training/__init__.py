"""From a spec to a fitted estimator to a frozen model.

`spec` reads `--learner` and `--select`, `registry` gives the names their meanings, `build` makes
the scikit-learn estimator, `examples` picks the rows and columns to learn from, `train` fits, and
`freezing` turns what was fitted into the nodes of a model.

For a fused learner, `fused` adds a profile of normal traffic and weighs the jurors.
`thresholds` spends a `budget` of false alarms. `profile.baseline` fits a profile alone.
"""

import os

# OpenMP reads this as it loads. By default LightGBM's threads spin while they wait for each other,
# which makes a fit many times slower as soon as another program wants a core.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
