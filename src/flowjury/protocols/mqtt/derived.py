"""The fields of MQTT events that are worked out from others."""

import polars as pl

_ACCEPTED, _REFUSED = 0, (4, 5, 0x86, 0x87)  # bad credentials and not authorized, in 3 and in 5
_STATUS_WORDS = ("accepted", "version", "identifier", "unavailable", "password", "authorized")


def finish(frame: pl.DataFrame) -> pl.DataFrame:
    code = pl.col("return_code")
    return frame.with_columns(
        pl.col("user").str.replace(r"(?s)\?.*", ""),  # cloud brokers take tokens there
        auth_success=pl.when(code.is_in([_ACCEPTED, *_REFUSED])).then(code == _ACCEPTED),
    )


def adapt(frame: pl.DataFrame) -> pl.DataFrame:
    status = pl.col("connect_status").str.to_lowercase()
    codes = (pl.when(status.str.contains(word)).then(n) for n, word in enumerate(_STATUS_WORDS))
    connects = pl.any_horizontal(pl.col("client_id", "return_code", "connect_status").is_not_null())
    command = pl.when(pl.col("topic").is_not_null()).then(pl.lit("PUBLISH"))
    frame = frame.with_columns(
        return_code=pl.coalesce("return_code", *codes),
        command=command.when(connects).then(pl.lit("CONNECT")),
    )
    return finish(frame.filter(pl.col("command").is_not_null()))
