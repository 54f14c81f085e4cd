"""The fields of TLS events that are worked out from others."""

import functools
import hashlib
from collections.abc import Callable

import polars as pl

from flowjury.packets.layout import UDP
from flowjury.protocols.tls.codes import QUIC_VERSIONS

_JA4_VERSIONS = {  # newest first
    **{"0304": "13", "0303": "12", "0302": "11", "0301": "10", "0300": "s3", "0002": "s2"},
    **{"fefc": "d3", "fefd": "d2", "feff": "d1"},
}
_SERVER_NAME, _ALPN = "0000", "0010"
_EVE_QUIC_VERSIONS = {f"{code:x}": name for code, name in QUIC_VERSIONS.items()}


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def _short_hash(*lists: list[str]) -> str:
    text = "_".join(",".join(values) for values in lists if values)
    return hashlib.sha256(text.encode()).hexdigest()[:12] if lists[0] else "0" * 12


@functools.lru_cache(256)
def _ja4(lists: str) -> str:
    """All but the first letter, from lists of hexadecimal numbers. The extensions are sorted."""
    types, versions, ciphers, signatures, protocol = (
        values.split("-") if values else [] for values in lists.split(",")
    )
    known = [name for code, name in _JA4_VERSIONS.items() if code in versions]
    ends = protocol[0] + protocol[-1] if protocol else b"00".hex()
    letters = bytes.fromhex(ends).decode() if bytes.fromhex(ends).isalnum() else ends[::3]
    hashed = [kind for kind in types if kind not in (_SERVER_NAME, _ALPN)]
    return (
        f"{known[0] if known else '00'}{'d' if _SERVER_NAME in types else 'i'}"
        f"{min(len(ciphers), 99):02}{min(len(types), 99):02}{letters}"
        f"_{_short_hash(sorted(ciphers))}_{_short_hash(hashed, signatures)}"
    )


def _mapped(texts: pl.Series, function: Callable[[str], str]) -> pl.Series:
    distinct = texts.drop_nulls().unique()
    return texts.replace(
        distinct, pl.Series([function(text) for text in distinct], dtype=pl.String)
    )


def _tidied(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(
        pl.col("server_name").str.to_lowercase(), self_signed=pl.col("subject") == pl.col("issuer")
    )


def finish(frame: pl.DataFrame) -> pl.DataFrame:
    # Browsers shuffle their extensions. Once those are sorted, few hellos differ.
    types, rest = (pl.col("ja4").str.splitn(",", 2).struct[n] for n in range(2))
    lists = frame.select(types.str.split("-").list.sort().list.join("-") + "," + rest).to_series()
    return _tidied(frame).with_columns(
        ja3=_mapped(frame["ja3"], _md5),
        ja3s=_mapped(frame["ja3s"], _md5),
        ja4=pl.col("service").str.head(1) + _mapped(lists, _ja4),
    )


def _as_zeek_spells(name: str) -> pl.Expr:
    """Suricata lists a name's attributes the other way round, and escapes no commas."""
    parts = pl.col(name).str.replace_all(r"([^\\]), ([\w.]+=)", "${1}\0${2}").str.split("\0")
    turned = parts.list.reverse().list.join("\0").str.replace_many([",", "\0"], ["\\,", ","])
    return pl.when(parts.list.len() > 1).then(turned).otherwise(name).alias(name)


def adapt(frame: pl.DataFrame) -> pl.DataFrame:
    version, chain = pl.col("version").replace("UNDETERMINED", None), pl.col("cert_chain")
    is_tls = version.str.contains("TLS|SSL|^0x|^unknown")  # in Zeek's quic.log it is QUIC's
    quic = pl.coalesce(
        pl.col("quic_version").replace(_EVE_QUIC_VERSIONS), pl.when(~is_tls).then(version)
    )
    version = version.str.replace(r"^TLS 1\.(\d) ?", "TLSv1${1}").replace("TLSv1", "TLSv10")
    first = chain.list.first()
    sha1 = pl.col("cert_sha1").str.replace_all(":", "").str.to_lowercase()
    is_handshake = pl.col("dst_port").is_not_null()  # a line of x509.log is one certificate
    return _tidied(
        frame.with_columns(
            *map(_as_zeek_spells, ("subject", "issuer")),
            service=pl.when(quic.is_not_null() | pl.col("ja4").str.starts_with("q"))
            .then(pl.lit("quic"))
            .when(version.str.starts_with("DTLS"))
            .then(pl.lit("dtls"))
            .otherwise(pl.lit("tls")),
            version=pl.when(is_tls).then(version),
            quic_version=quic,
            cert_sha1=pl.coalesce(sha1, first.str.extract(r"^([0-9a-f]{40})$")),
            cert_sha256=first.str.extract(r"^([0-9a-f]{64})$"),
            chain_length=pl.when(is_handshake & first.is_not_null()).then(
                chain.list.len().cast(pl.Int64)
            ),
        )
    ).with_columns(protocol=pl.when(pl.col("service") == "tls").then("protocol").otherwise(UDP))
