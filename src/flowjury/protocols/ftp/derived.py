"""The fields of FTP events that are worked out from others."""

import polars as pl

from flowjury.protocols.ftp import COMMANDS, WITH_ARG

_COMMAND, _ARG = pl.col("command"), pl.col("arg")
_ACCEPTED, _REFUSED = (202, 230, 232), (421, 430, 530)


def _number(text: pl.Expr, pattern: str, group: int = 1) -> pl.Expr:
    return text.str.extract(pattern, group).cast(pl.Int64, strict=False)


def finish(frame: pl.DataFrame) -> pl.DataFrame:
    replies = pl.col("replies")
    code = pl.coalesce("reply_code", _number(replies.list.last(), r"^(\d{3})"))
    is_settled = _COMMAND.is_in(["USER", "PASS"]) & code.is_in([*_ACCEPTED, *_REFUSED])
    offered = pl.when(_COMMAND.is_in(["PORT", "EPRT"])).then(_ARG)
    endpoint = offered.when(_COMMAND.is_in(["PASV", "EPSV"])).then(replies.list.last())
    high, low = (_number(endpoint, r"(?:\d+,){4}(\d{1,3}),(\d{1,3})", n) for n in (1, 2))
    size = pl.when(_COMMAND == "RETR").then(_number(replies.list.first(), r"\((\d+) [Bb]ytes"))
    return frame.with_columns(
        reply_code=code,
        auth_success=pl.when(is_settled).then(code.is_in(_ACCEPTED)),
        file_size=pl.coalesce("file_size", size),
        data_port=pl.coalesce("data_port", high * 256 + low, _number(endpoint, r"\|(\d+)\|[^|]*$")),
    )


def adapt(frame: pl.DataFrame) -> pl.DataFrame:
    """EVE gives every line that a client types, PASS with its password among them."""
    frame = frame.with_columns(_COMMAND.str.to_uppercase()).filter(_COMMAND.is_in(COMMANDS))
    named = pl.when(_COMMAND == "USER").then(_ARG.str.extract(r"(\S+)"))
    path = _ARG.str.replace(r"^ftp://[^/]*(/\./)?", "")  # Zeek makes a URL of it
    return finish(
        frame.with_columns(
            user=pl.coalesce(pl.col("user").replace("<unknown>", None), named),
            arg=pl.when(_COMMAND.is_in(WITH_ARG)).then(path.replace("", None)),
        )
    )
