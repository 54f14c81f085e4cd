"""The fields of SMTP events that are worked out from others."""

import polars as pl

_ACCEPTED, _REFUSED = 235, (454, 534, 535)
# Complaints about syntax may quote the line, and the others are part of a login.
_MAY_HOLD_SECRETS = r"(?s)^(50[0-4]|235|334|454|53[45]).*"


def _mailbox(text: pl.Expr) -> pl.Expr:
    bare = pl.coalesce(text.str.extract(r"<([^>]*)"), text.str.extract(r"(\S*)"))
    return bare.str.to_lowercase()


def finish(frame: pl.DataFrame) -> pl.DataFrame:
    reply = pl.coalesce("last_reply", pl.col("replies").list.last())
    code = reply.str.extract(r"^(\d{3})").cast(pl.Int64, strict=False)
    is_settled = (pl.col("command") == "AUTH") & code.is_in([_ACCEPTED, *_REFUSED])
    return frame.with_columns(
        mailfrom=_mailbox(pl.col("mailfrom")),
        rcptto=pl.col("rcptto").list.eval(_mailbox(pl.element())),
        last_reply=reply.str.replace(_MAY_HOLD_SECRETS, "${1}"),
        reply_code=code,
        auth_success=pl.when(is_settled).then(code == _ACCEPTED),
    )


def adapt(frame: pl.DataFrame) -> pl.DataFrame:
    is_message = pl.col("mailfrom").is_not_null() | (pl.col("rcptto").list.len() > 0)
    command = pl.when(is_message).then(pl.lit("MAIL")).when("tls").then(pl.lit("STARTTLS"))
    frame = frame.with_columns(command=command, has_attachment=pl.col("attachments").list.len() > 0)
    return finish(frame.filter(pl.col("command").is_not_null()))
