"""Zeek's IRC log, spelled as the events from packets are."""

import polars as pl

from flowjury.protocols.irc import COMMANDS


def adapt(frame: pl.DataFrame) -> pl.DataFrame:
    command, value = pl.col("command"), pl.col("value").str.extract(r"^:?(\S+)")
    taken = (
        pl.when(command == name.upper()).then(value).otherwise(name).alias(name)
        for name in ("nick", "user")
    )
    return frame.filter(command.is_in(COMMANDS)).with_columns(value, *taken)
