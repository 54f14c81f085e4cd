"""Labelled tables, such as the public data sets.

Each (`kdd`, `unsw`, `cic`, `nf_uq`) has a `schema`: its columns' spellings, what is never a
feature, and its labels. `reader` applies it, whether the file is CSV, `arff` or `parquet`.
"""
