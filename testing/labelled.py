"""A small made-up table of labelled flows, with nominal columns, gaps and a rare class."""

import numpy as np
import polars as pl

from flowjury.readers.datasets.table import Dataset


def labelled_flows(rows=400, seed=0):
    random = np.random.default_rng(seed)
    kind = random.choice(3, rows, p=[0.6, 0.3, 0.1])

    def gappy(values):
        return pl.Series(values).scatter(np.flatnonzero(random.random(rows) < 0.08), None)

    usual = np.where(random.random(rows) < 0.7, kind, random.integers(3, size=rows))
    features = pl.DataFrame(
        {
            "proto": gappy(np.array(["tcp", "udp", "icmp"])[usual]),
            "rate": gappy(random.normal(3.0 * (kind == 1), 1)),
            "bytes": gappy(random.normal(500 - 300 * (kind == 2), 80).astype(np.int64)),
            "noise": random.normal(size=rows),
            "service": random.choice(["dns", "http", "ssh", "smtp"], rows),
            "replied": random.random(rows) < np.where(kind, 0.3, 0.8),
        }
    )
    return features, pl.Series("label", np.array(["normal", "flood", "scan"])[kind])


def write_labelled_flows(path, rows=400, seed=0):
    features, labels = labelled_flows(rows, seed)
    features.with_columns(labels).write_csv(path)
    return path


def as_table(features, labels):
    binary = labels.replace_strict("normal", "normal", default="attack")
    frame = features.with_columns(binary=binary, category=labels, attack=labels)
    return Dataset(frame, tuple(features.columns), "table")


def labelled_table(rows=400, seed=0):
    return as_table(*labelled_flows(rows, seed))
