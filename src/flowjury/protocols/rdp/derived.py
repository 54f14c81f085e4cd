"""RDP's events in logs, as one for each connection."""

import polars as pl

from flowjury.protocols.rdp import FAILURES


def adapt(frame: pl.DataFrame) -> pl.DataFrame:
    failure, step = pl.col("failure"), pl.col("step")
    return frame.filter(step.is_null() | (step == "initial_request")).with_columns(
        pl.when(failure.is_in(list(FAILURES.values()))).then(failure)
    )
