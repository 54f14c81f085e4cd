"""Valid fields for each kind of scoring node."""

import numpy as np

NAN, INF = np.nan, np.inf

FIELDS = {
    "select": {"columns": [1]},
    "impute": {"fill": [7, 8]},
    "scale": {"centre": [1, 0], "spread": [2, 1], "factor": [1, 3], "offset": [0, 1]},
    "encode": {"columns": [0, 1, 1], "codes": [-1, 0, 2]},
    "dense": {"weights": [[1], [10]], "bias": [100]},
    "link": {"function": "winner"},
    "vote": {"weights": [2]},
    "pairwise": {"classes": 2},
    "neighbours": {"points": [[0, 0], [2, 0], [9, 9]], "labels": [1, 0, 0], "outputs": 2, "k": 1},
    "kernel_machine": {"points": [[1, 2]], "weights": [[4]], "bias": [1], "gamma": np.log(2)},
    "forest": {
        "roots": [0, 3],
        "first_output": [0, 1],
        "child": [1, -1, -1, -1],
        "column": [1, -1, -1, -1],
        "threshold": [0.1, 0, 0, 0],
        "missing_left": [1, 0, 0, 0],
        "leaf": [-1, 0, 1, 1],
        "answers": [[1], [5]],
        "outputs": 2,
        "precision": "float64",
    },
    "tree": {
        "child": [1, -1, -1, -1],
        "branches": [3, 0, 0, 0],
        "column": [0, -1, -1, -1],
        "threshold": [NAN] * 4,
        "share": [1, 0.5, 0.25, 0.25],
        "answer": [[0], [4], [8], [16]],
    },
    "clusters": {
        "child": [1, -1, 3, -1, -1],
        "branches": [2, 0, 2, 0, 0],
        "centres": [[0, 0], [0, 0], [10, 0], [6, 0], [14, 0]],
        "answer": [[0], [1], [2], [3], [4]],
    },
    "bayes": {
        "prior": [1],
        "levels": [2, 0],
        "table": [[0.25], [0.75]],
        "step": [1, 2],
        "mean": [[0], [1]],
        "deviation": [[1], [1e-3]],
        "floor": 1e-9,
    },
}
LIMITS = {"limited": [0], "least": [2], "most": [5]}
