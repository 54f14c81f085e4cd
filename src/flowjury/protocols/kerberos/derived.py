"""Kerberos events, spelled alike from packets and logs."""

import polars as pl


def finish(frame: pl.DataFrame) -> pl.DataFrame:
    is_logon = pl.col("request_type") == "AS"
    return frame.with_columns(
        pl.col("hostname").str.strip_chars_end(" "),
        client=pl.coalesce("client", "ticket_client"),
        client_realm=pl.coalesce("client_realm", pl.when(is_logon).then("realm")),
        service=pl.coalesce("service", "requested_service"),
    )


def adapt(frame: pl.DataFrame) -> pl.DataFrame:
    """Records that say nothing are dropped, as are most of EVE's for SMB."""
    kind, client, shown = pl.col("request_type"), pl.col("client"), pl.col("shown_services")
    texts = pl.col("client", "service", "realm", "cipher", "reply_cipher")
    frame = frame.with_columns(texts.replace(["", "<empty>", "<none>"], None))
    is_zeek = kind.str.starts_with("KRB_").not_().fill_null(True)  # which writes "name/REALM"
    client_realm = pl.when(is_zeek).then(client.str.extract(r"/([^/]+)$"))
    frame = frame.with_columns(
        request_type=pl.when(shown.is_null())
        .then(kind.str.extract(r"^(?:KRB_)?(AS|TGS|AP)"))
        .otherwise(pl.lit("AP")),
        client=pl.when(is_zeek).then(client.str.replace(r"/[^/]*$", "")).otherwise(client),
        client_realm=client_realm,
        realm=pl.coalesce("realm", pl.when(kind == "AS").then(client_realm)),
        service=pl.coalesce("service", shown.list.join("/")),
        shown_services=pl.lit(None, pl.List(pl.String)),
        success=pl.coalesce(
            "success",
            pl.when(pl.col("error_msg").is_not_null()).then(False),
            pl.when(kind.str.ends_with("_REP")).then(True),
        ),
    ).with_columns(client.replace("", None))
    said = pl.col("request_type", "client", "service", "success")
    return finish(frame.filter(pl.any_horizontal(said.is_not_null())))
