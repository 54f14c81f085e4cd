"""NTLM events, spelled alike from packets and logs."""

import polars as pl

_NAMES = "username", "domainname", "hostname"


def finish(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col(_NAMES).replace("", None))


def adapt(frame: pl.DataFrame) -> pl.DataFrame:
    """Most of EVE's SMB records hold no log-on, and are dropped."""
    said = pl.col(*_NAMES, "server_nb_computer_name", "success")
    status = pl.col("status").replace("STATUS_MORE_PROCESSING_REQUIRED", None)
    return finish(frame.filter(pl.any_horizontal(said.is_not_null()))).with_columns(
        success=pl.coalesce("success", status == "STATUS_SUCCESS"),
        os_version=pl.col("os_version").str.replace(r"^(\S+) build (\d+).*", "${1}.${2}"),
    )
