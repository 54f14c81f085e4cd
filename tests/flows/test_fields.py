import numpy as np
import pytest

from flowjury.flows.meter.columns import Fields
from flowjury.flows.meter.records import FLOW

RECORDS = np.frombuffer(bytearray(np.random.default_rng(0).bytes(50 * FLOW.itemsize)), FLOW)


def assert_same(fields, records):
    assert len(fields) == len(records)
    for name in records.dtype.names:
        if records[name].dtype.names:
            assert_same(fields[name], records[name])
        else:
            assert fields[name].dtype == records[name].dtype
            assert fields[name].tobytes() == records[name].tobytes()


@pytest.mark.parametrize("rows", [[], [49], [3, 3, 0], range(16), range(49, 0, -1)])
def test_every_field_reads_as_in_the_records(rows):
    rows = np.array(rows, np.int64)
    assert_same(Fields.of(RECORDS, rows), RECORDS[rows])


def test_rows_can_be_taken_again():
    assert_same(Fields.of(RECORDS, np.array([5, 6, 7])).take(np.array([2, 0])), RECORDS[[7, 5]])


def test_a_row_past_the_end_is_refused():
    with pytest.raises(IndexError):
        Fields.of(RECORDS, np.array([50]))
