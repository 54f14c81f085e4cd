"""The names of RPC interfaces and operations, from their numbers and back."""

import tomllib
from pathlib import Path

import polars as pl

_INTERFACES = tomllib.loads(Path(__file__).with_name("interfaces.toml").read_text("utf-8"))
_ENDPOINTS = {uuid: name for name, known in _INTERFACES.items() for uuid in known["uuids"]}
_UUIDS = {
    name: known["uuids"][0] for name, known in _INTERFACES.items() if len(known["uuids"]) == 1
}
_SPELLINGS = {
    spelling.lower(): name
    for name, known in _INTERFACES.items()
    for spelling in (name, *known.get("aliases", ()))
}
OPERATIONS = {
    (name, opnum): operation
    for name, known in _INTERFACES.items()
    for first, run in known.items()
    if first.isdigit()
    for opnum, operation in enumerate(run.split(), int(first))
}
_NAMES = {f"{name} {opnum}": operation for (name, opnum), operation in OPERATIONS.items()}
_OPNUMS = {
    f"{name} {operation.lower().removeprefix('netr')}": opnum
    for (name, opnum), operation in OPERATIONS.items()
}


def _named(frame: pl.DataFrame) -> pl.DataFrame:
    endpoint = pl.coalesce(pl.col("uuid").replace(_ENDPOINTS), "endpoint")
    name = pl.concat_str(endpoint, "opnum", separator=" ").replace_strict(_NAMES, default=None)
    return frame.with_columns(
        endpoint=endpoint,
        operation=pl.coalesce(name, "operation", pl.col("opnum").cast(pl.String)),
        # What another operation's reply ends with may be anything, a secret too.
        return_code=pl.when(name.is_not_null()).then("return_code"),
    )


def finish(frame: pl.DataFrame) -> pl.DataFrame:
    uuid = pl.col("uuid").str.replace(r"^(.{8})(.{4})(.{4})(.{4})", "${1}-${2}-${3}-${4}-")
    pipe = pl.col("pipe").str.replace(r"(?i)^\\*(pipe\\)?", "")
    return _named(
        frame.with_columns(uuid, pipe, named_pipe=pl.coalesce("named_pipe", "\\pipe\\" + pipe))
    )


def adapt(frame: pl.DataFrame) -> pl.DataFrame:
    """Zeek gives names and EVE numbers. Most of EVE's SMB records hold no call, and are dropped."""
    operation, request = pl.col("operation"), pl.col("request")
    endpoint = pl.col("endpoint").str.to_lowercase().replace_strict(_SPELLINGS, default=None)
    spelled = operation.str.to_lowercase().str.strip_prefix("netr")
    opnum = pl.coalesce(
        "opnum",
        operation.str.extract(r"^unknown-(\d{1,5})$").cast(pl.Int64),
        pl.concat_str(endpoint, spelled, separator=" ").replace_strict(_OPNUMS, default=None),
    )
    frame = frame.with_columns(
        request=pl.when(request.is_in(["BIND", "ALTER_CONTEXT"]))
        .then(pl.lit("bind"))
        .when(opnum.is_not_null() | operation.is_not_null())
        .then(pl.lit("call")),
        uuid=pl.coalesce("uuid", endpoint.replace_strict(_UUIDS, default=None)),
        endpoint=pl.coalesce(endpoint, "endpoint"),
        opnum=opnum,
        operation=pl.when(~operation.str.starts_with("unknown-")).then(operation),
        success=pl.col("response").replace_strict(
            {"RESPONSE": True, "FAULT": False, "BINDNAK": False}, default=None
        ),
    )
    return _named(frame.filter(request.is_not_null()))
