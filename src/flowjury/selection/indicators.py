"""One-hot encoding of the nominal columns of a table."""

import numpy as np

from flowjury.scoring.nodes.columns import Encode
from flowjury.selection.columns import Encoded


def indicators(table: Encoded, max_categories: int = 100) -> Encode:
    """The numeric columns, then an indicator for each common value of each nominal one."""
    nominal = table.columns.cardinality > 0
    outputs = [(column, -1) for column in np.flatnonzero(~nominal)]
    for column in np.flatnonzero(nominal):
        values = table.values[:, column]
        counts = np.bincount(values[~np.isnan(values)].astype(np.intp), minlength=1)
        common = np.argsort(-counts, kind="stable")[: max(1, np.count_nonzero(counts))]
        outputs += [(column, code) for code in np.sort(common[:max_categories])]
    columns, codes = np.array(outputs).T
    return Encode(columns=columns, codes=codes)
