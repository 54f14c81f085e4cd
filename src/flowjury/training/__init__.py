"""From a spec to a fitted estimator to a frozen model.

`spec` reads `--learner` and `--select`, `registry` gives the names their meanings, `build` makes
the scikit-learn estimator, `examples` picks the rows and columns to learn from, `train` fits, and
`freezing` turns what was fitted into the nodes of a model.
"""
