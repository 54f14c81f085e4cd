"""The fields of DNS events that are worked out from others."""

import numpy as np
import polars as pl

from flowjury.flows.export.frames import address_series
from flowjury.kernel import kernel
from flowjury.packets.layout import IPV4_PREFIX, UDP
from flowjury.packets.payload.public_suffix import domain_start, suffix_rules
from flowjury.protocols.dns import SERVICES

# Only an address counts, and only under a short zone, so that a tunnel cannot pass for either.
_REVERSE = r"^(?:(?:[-/0-9]{1,7}\.){0,5}in-addr|(?:[0-9a-f]\.){0,32}ip6)\.arpa$"
_BLOCK_LIST = r"^(?:(?:[0-9]{1,3}\.){4}|(?:[0-9a-f]\.){32})[-_.a-z0-9]{3,48}$"
_EVE_TYPES = {"query": "question", "request": "question", "answer": "reply", "response": "reply"}
_PARTS = ("hi", "lo", "port")


@kernel
def _find_domains(
    text: np.ndarray, sizes: np.ndarray, rules: np.ndarray, starts: np.ndarray
) -> None:
    """For each of the names in a text, the character at which its domain starts."""
    at = 0
    for number in range(len(sizes)):
        for place in range(domain_start(text[at:], sizes[number], rules)):
            starts[number] += text[at + place] & 0xC0 != 0x80
        at += sizes[number]


def _domain_starts(queries: pl.Series) -> pl.Series:
    names, starts = queries.fill_null(""), np.zeros(len(queries), np.int64)
    text = np.frombuffer(bytearray(names.str.join("").cast(pl.Binary).item()), np.uint8)
    sizes = names.str.len_bytes().to_numpy().astype(np.int64)
    _find_domains(text, sizes=sizes, rules=suffix_rules(), starts=starts)
    return pl.Series(starts)


def _seen(has_question: pl.Expr, has_reply: pl.Expr) -> pl.Expr:
    replied = pl.when(has_question).then(pl.lit("both")).otherwise(pl.lit("reply"))
    return pl.when(has_reply).then(replied).otherwise(pl.lit("question"))


def _described(frame: pl.DataFrame) -> pl.DataFrame:
    query, start = pl.col("query"), pl.lit(_domain_starts(frame["query"]))
    has_domain = query.str.contains(".", literal=True) & (query != ".")
    reverse = query.str.contains(_REVERSE)
    return frame.with_columns(
        domain=pl.when(has_domain & pl.col("service").ne_missing("nbns")).then(
            query.str.slice(start)
        ),
        query_length=query.str.len_chars().cast(pl.Int64),
        prefix_length=pl.when(query.is_not_null()).then((start - 1).clip(0)),
        reverse=reverse,
        block_list=query.str.contains(_BLOCK_LIST) & ~query.str.ends_with(".arpa"),
    )


def finish(frame: pl.DataFrame) -> pl.DataFrame:
    seen = _seen(pl.col("request_len").is_not_null(), pl.col("response_len").is_not_null())
    return _described(frame.with_columns(seen=seen))


def _is_multicast(end: str) -> pl.Expr:
    hi, lo = pl.col(f"{end}_hi"), pl.col(f"{end}_lo")
    is_ipv4_group = (hi == 0) & (lo // (1 << 28) == IPV4_PREFIX >> 28 | 0xE)
    return is_ipv4_group | (hi // (1 << 56) == -1)


def _client_first(frame: pl.DataFrame) -> pl.DataFrame:
    """Some logs give a reply the direction of its packet."""
    ports = list(SERVICES)
    is_turned = pl.col("src_port").is_in(ports) & ~pl.col("dst_port").is_in(ports)
    return frame.with_columns(
        pl.when(is_turned & (pl.col("seen") == "reply"))
        .then(f"{other}_{part}")
        .otherwise(f"{end}_{part}")
        .alias(f"{end}_{part}")
        for end, other in (("src", "dst"), ("dst", "src"))
        for part in _PARTS
    )


def adapt(frame: pl.DataFrame) -> pl.DataFrame:
    query, kind, code = pl.col("query"), pl.col("qtype_name"), pl.col("rcode_name")
    logged = _seen(kind.is_not_null(), code.is_not_null() | pl.col("answers").is_not_null())
    frame = frame.with_columns(seen=pl.col("seen").replace(_EVE_TYPES).fill_null(logged))
    frame = _client_first(frame).with_columns(pl.col("protocol").fill_null(UDP))

    port, to_group = pl.col("dst_port"), _is_multicast("dst")
    is_mdns = to_group | (pl.col("src_port") == port) | query.str.ends_with(".local")
    service = port.replace_strict(SERVICES, default="dns", return_dtype=pl.String)
    service = pl.when((service == "mdns") & ~is_mdns).then(pl.lit("dns")).otherwise(service)
    is_nbns, has_reply = service == "nbns", pl.col("seen") != "question"
    halves = frame.select(
        pl.when(to_group).then(f"src_{half}").otherwise(f"dst_{half}").fill_null(0)
        for half in ("hi", "lo")
    )
    responder = pl.lit(address_series(*(half.to_numpy() for half in halves)))
    return _described(
        frame.with_columns(
            service=service,
            query=pl.when(is_nbns)
            .then(query.str.replace(r"(\\x00|[\x00 ])+$", ""))
            .otherwise(query.str.to_lowercase().str.strip_suffix(".").replace("", ".")),
            qtype_name=pl.when(is_nbns & (kind == "SRV"))
            .then(pl.lit("NBSTAT"))
            .otherwise(kind.replace("*", "ANY").str.strip_prefix("query-")),
            rcode_name=pl.when(has_reply).then(code.str.to_uppercase()),
            answers=pl.col("answers").list.eval(
                pl.element().str.replace_all(r"(^| )TXT \d+ ", "${1}")
            ),
            responder=pl.when(has_reply & (service != "dns")).then(responder),
        )
    )
