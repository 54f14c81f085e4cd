"""How well a model does on labelled rows that it was not fitted to.

`protocols` and `other_data` make a plan: which rows train and which test, by way of `splits`, which
keeps `twins` together. `comparison` carries it out. Each `trial` hands the training rows, and
nothing else, to the code behind `flowjury train`, so no step of a learner can see a test row.
`frozen` does the same job for a model that is already trained.

The verdicts of all folds are pooled as `answers`. `metrics` measures them, from the `rates` of the
confusion matrix and the `ranking` of the scores, and `intervals` says how far to trust each figure.
The `results` go to the `terminal`, to a JSON `document`, or to an HTML `report`.
"""
