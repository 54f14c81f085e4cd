"""Selection by name, for a published list of features or to leave some out."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from flowjury.selection.columns import encode
from flowjury.selection.selector import Selector


class ByName(Selector):
    """Keep the named columns or, with `drop`, all the others. Unnamed ones are x0, x1 and so on.

    >>> ByName(["x1"], drop=True).fit([[1, 2, 3]]).get_support().tolist()
    [True, False, True]
    """

    _supervised = False

    def __init__(self, names: Sequence[str] = (), *, drop: bool = False) -> None:
        self.names = names
        self.drop = drop

    def fit(self, X: Any, y: Any = None) -> Self:
        labels = encode(self, X, reset=True).columns.labels
        if unknown := [str(name) for name in self.names if name not in labels]:
            raise ValueError(f"There is no feature named {', '.join(unknown)}.")
        self.support_ = np.array([(label in self.names) != self.drop for label in labels])
        return self
