"""SMB events, spelled alike from packets and logs."""

import polars as pl

from flowjury.protocols.http.derived import body_type

_EVE_ACTIONS = {  # the ends of EVE's commands
    "SESSION_SETUP": "LOGON",
    "TREE_CONNECT": "TREE_CONNECT",
    "CREATE": "FILE_OPEN",
    "NT_CREATE": "FILE_OPEN",
    "OPEN": "FILE_OPEN",
    "READ": "FILE_READ",
    "WRITE": "FILE_WRITE",
    "DELETE": "FILE_DELETE",
}


def finish(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(
        pl.col("name", "prev_name").str.strip_chars_start("\\"),
        pl.col("username", "native_os").replace("", None),
        share=pl.col("path").str.extract(r"([^\\]+)$").str.to_uppercase(),
        file_type=body_type(pl.col("content")),
        success=pl.col("status").is_in(["STATUS_SUCCESS", "STATUS_BUFFER_OVERFLOW"]),
    )


def adapt(frame: pl.DataFrame) -> pl.DataFrame:
    """EVE's records of other commands, of RPC and of unfinished log-ons are dropped."""
    given, name, share_type = pl.col("action"), pl.col("name"), pl.col("share_type")
    command = given.str.extract(r"^SMB\d_COMMAND_(\w+?)(?:_ANDX)?$")
    action = (
        pl.when(given.is_null())
        .then(pl.lit("TREE_CONNECT"))
        .when(command.is_null())
        .then(given.str.extract(r"^SMB::(\w+)"))
        .when(pl.col("prev_name").is_not_null())
        .then(pl.lit("FILE_RENAME"))
        .when(pl.col("access") == "delete on close")
        .then(pl.lit("FILE_DELETE"))
        .when(name.is_not_null() | command.is_in(["READ", "WRITE"]).not_())
        .then(command.replace_strict(_EVE_ACTIONS, default=None))
    )
    share_type = pl.coalesce(
        share_type.replace_strict({"FILE": "DISK", "DISK": "DISK", "PRINT": "PRINT"}, default=None),
        pl.when((share_type == "PIPE") | pl.col("path").str.contains(r"(?i)\\IPC\$$")).then(
            pl.lit("PIPE")
        ),
    )
    on_pipe = action.str.replace(r"^FILE_(OPEN|READ|WRITE)", "PIPE_${1}")
    frame = frame.with_columns(
        pl.col("path").replace("", None),
        action="SMB::" + pl.when(share_type == "PIPE").then(on_pipe).otherwise(action),
        version=given.str.extract(r"^SMB(\d)_").cast(pl.Int64),
        share_type=share_type,
        name=name.replace("<share_root>", ""),
    )
    is_final = pl.col("status").ne_missing("STATUS_MORE_PROCESSING_REQUIRED")
    return finish(frame.filter(given.is_not_null() & is_final))
