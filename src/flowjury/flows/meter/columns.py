"""Some of the meter's records, stored field by field.

A record spans 13 cache lines, so reading all its fields as columns would fetch each line many
times. Copying the records into columns once costs no more than copying them as they are.
"""

from typing import Any

import numpy as np

from flowjury.kernel import kernel, prefetch_record

_WORD = 8
_BLOCK = 16  # records that are in the fastest cache together


class Fields:
    """Gives columns by name, as an array of aligned records does."""

    def __init__(self, words: np.ndarray, dtype: np.dtype, offset: int = 0) -> None:
        self._words, self._dtype, self._offset = words, dtype, offset

    @classmethod
    def of(cls, records: np.ndarray, rows: np.ndarray) -> "Fields":
        """The records at the given positions.

        >>> records = np.array([(1, 2), (3, 4), (5, 6)], [("a", "i4"), ("b", "i4")])
        >>> Fields.of(records, np.array([2, 0]))["b"].tolist()
        [6, 2]
        """
        words = np.empty((records.itemsize // _WORD, len(rows)), np.int64)
        by_record = records.view(np.int64).reshape(len(records), len(words))
        _transpose(by_record, np.arange(len(records))[rows], words)
        return cls(words, records.dtype)

    def __len__(self) -> int:
        return self._words.shape[1]

    def __getitem__(self, name: str) -> Any:
        dtype, offset = self._dtype.fields[name][:2]  # type: ignore[index]
        if dtype.names:
            return Fields(self._words, dtype, self._offset + offset)
        word, within = divmod(self._offset + offset, _WORD)
        return self._words[word].view(dtype)[within // dtype.itemsize :: _WORD // dtype.itemsize]

    def take(self, rows: np.ndarray) -> "Fields":
        return Fields(self._words.take(rows, axis=1), self._dtype, self._offset)


@kernel(checked=False)  # `Fields.of` sets the shapes, and NumPy has checked the rows
def _transpose(records: np.ndarray, rows: np.ndarray, words: np.ndarray) -> None:
    for first in range(0, len(rows), _BLOCK):
        last = min(first + _BLOCK, len(rows))
        for number in range(last, min(last + _BLOCK, len(rows))):
            prefetch_record(records, rows[number])
        for word in range(len(words)):
            for number in range(first, last):
                words[word, np.uint64(number)] = records[np.uint64(rows[np.uint64(number)]), word]
