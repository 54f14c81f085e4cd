"""Running a paper's experiments again, under its protocol and under one without leaks.

A recipe (`../recipes/*.toml`) names the data sets, learners, feature sets and published figures.
`datasets` finds the files by content, `pool` joins them, `protocols` says which rows train and
which test, `bench` fits and scores, `results` yields a row for each figure, and `markdown` prints.
"""
