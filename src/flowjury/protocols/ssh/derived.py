"""EVE's SSH events, spelled as those from packets are."""

import polars as pl


def adapt(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(
        pl.coalesce(pl.format("SSH-{}-{}", f"{side}_version", side), side).alias(side)
        for side in ("client", "server")
    )
