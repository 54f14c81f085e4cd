"""The fields of IMAP events that are worked out from others."""

import polars as pl


def finish(frame: pl.DataFrame) -> pl.DataFrame:
    status = pl.col("status")
    is_settled = pl.col("command").is_in(["LOGIN", "AUTHENTICATE"]) & (status != "BAD")
    return frame.with_columns(auth_success=pl.when(is_settled).then(status == "OK"))
