"""The fields of HTTP events that are worked out from others."""

import contextlib
import zlib

import polars as pl

from flowjury.protocols.columns import texts_of
from flowjury.protocols.http import INFLATED, REPLY_BODY_BYTES

_WRAPPED, _BARE = 32 + zlib.MAX_WBITS, -zlib.MAX_WBITS  # with a header of gzip or zlib, or none

# The first that matches a body's start. A NUL, or a byte that is not UTF-8, stands as `\xNN`.
_SPACE = r"\x{feff}?\s*"
BODY_TYPES = {
    "executable": r"MZ|\x7fELF|\\xfe\\xed\\xfa|\\xc[ef]\\xfa\\xed\\xfe|\\xca\\xfe\\xba\\xbe|dex\n0",
    "archive": r"PK\x03\x04|Rar!\x1a|7z\\xbc\\xaf|\x1f\\x8b|BZh\d1AY|\\xfd7zXZ|MSCF|!<arch>\n"
    r"|\(\\xb5/\\xfd|\\xed\\xab\\xee\\xdb|xar!",
    "document": r"%PDF-|\{\\rt|\\xd0\\xcf\x11",
    "image": r"\\x89PNG|\\xff\\xd8\\xff|GIF8[79]a|RIFF.{4,16}WEBP|BM.{4,16}(\\x00){4}"
    r"|\\x00\\x00\x01\\x00|II\*\\x00|MM\\x00\*",
    "media": r"ID3|OggS|FLV\x01|[CFZ]WS[\x01-\x32]|RIFF|(\\x00){3}.{1,4}ftyp|\x1aE\x{7e3}|wOF[F2]",
    "script": rf"#! ?/|{_SPACE}(?i:<\?php|<%|<job\b|<scriptlet|<hta:|@echo\s|powershell\b|iex\b"
    r"|invoke-\w|param\s*\(|set-\w+\s|\$\w+\s*=|on error resume|dim\s+\w|set\s+\w+\s*="
    r"""|[(!;]*function\b|(var|let|const)\s+[\w$]+\s*[=,;]|eval\s*\(|["']use strict"""
    r"|(wget|curl)\s+(-|http)|cd\s+/\w)",
    "html": rf"{_SPACE}(?i:(<\?xml[^>]*>\s*)?<(!doctype )?html|<!--"
    r"|<(head|body|script|title|meta|div|iframe|h1|p|a|br|table|form|style|link)\b)",
    "xml": rf"{_SPACE}<[?\w]",
    "json": rf"""{_SPACE}(\{{\s*["}}]|\[\s*[\[{{"\d\]])""",
    "binary": r".{0,64}([\x01-\x08\x0e-\x1a]|\\x00)|(.{0,8}\\x[89a-f][0-9a-f]){4}",
    "text": r".",
}
# For Zeek's media types, which it also takes from a body's first bytes.
_MEDIA_TYPES = {
    "executable": r"application/x-(dosexec|executable|sharedlib|elf|mach-o)",
    "archive": r"application/(x-)?(zip|gzip|rar|7z|bzip|xz|tar|java-archive|vnd.ms-cab)",
    "document": r"application/(pdf|msword|rtf|vnd.ms-(excel|powerpoint)|vnd.openxml)|text/rtf",
    "image": r"image/",
    "media": r"audio/|video/|application/(x-shockwave|(x-)?font)",
    "script": r"text/x-(shellscript|php|perl|python|ruby|msdos-batch)|\w+/javascript",
    "html": r"text/html",
    "xml": r".*xml",
    "json": r".*json",
    "text": r"text/",
    "binary": r".",
}
_AUTHORITY = r"^(?:[A-Za-z][-+.\w]*://)([^/?#\s]+)"
_FILENAME = r"""(?i)\bfilename\*?\s*=\s*(?:[-\w]+'\w*')?(?:"([^"\r\n]*)"|([^;\r\n]*))"""
_DISPOSITION = r"(?im)^content-disposition:([^\r\n]*\bfilename[^\r\n]*)"


def _kind(text: pl.Expr, patterns: dict[str, str]) -> pl.Expr:
    return pl.coalesce(
        pl.when(text.str.contains(f"(?s)^(?:{pattern})")).then(pl.lit(kind))
        for kind, pattern in patterns.items()
    )


def body_type(start: pl.Expr) -> pl.Expr:
    """What the first bytes of a body or a file show."""
    return _kind(start, BODY_TYPES)


def _tidied() -> list[pl.Expr]:
    uri = pl.col("uri")
    authority = pl.when(pl.col("method") == "CONNECT").then(uri.str.extract(r"^([^/\s]+)"))
    host = pl.coalesce(uri.str.extract(_AUTHORITY), authority, "host").str.replace(r"^.*@", "")
    # An IPv6 address outside brackets, as in some logs, has no port to lose.
    host = host.str.replace(r"^\[(.*)\](?::\d*)?$|^([^:]*):\d*$", "${1}${2}")
    types = pl.col("request_content_type", "response_content_type")
    return [
        host.str.to_lowercase().replace("", None).alias("host"),
        types.str.extract(r"^([^;\s]+)").str.to_lowercase(),
        pl.col("upgrade", "response_encoding").str.to_lowercase(),
    ]


def _inflate(digits: str) -> bytes:
    for form in (_WRAPPED, _BARE):
        with contextlib.suppress(ValueError, zlib.error):
            return zlib.decompressobj(form).decompress(bytes.fromhex(digits), REPLY_BODY_BYTES)
    return b""


def _inflated(frame: pl.DataFrame) -> pl.Series:
    """The replies' bodies. The parser gives in hexadecimal those that can be inflated."""
    bodies = frame["response_body"]
    is_compressed = frame["response_encoding"].str.to_lowercase().is_in(INFLATED)
    rows = (is_compressed & bodies.is_not_null()).arg_true()
    if not len(rows):
        return bodies
    inflated = texts_of([_inflate(digits) for digits in bodies.gather(rows)])
    return bodies.clone().scatter(rows, inflated.replace("", None))


def finish(frame: pl.DataFrame) -> pl.DataFrame:
    sent = (pl.col(name).str.extract(_DISPOSITION) for name in ("headers", "body"))
    disposition = pl.coalesce("filename", *sent)
    encoding = pl.col("response_encoding").str.to_lowercase()
    is_plain = encoding.is_in(INFLATED) | ~encoding.str.contains("gzip|deflate|br|zstd|compress")
    return frame.with_columns(_inflated(frame), filename=disposition).with_columns(
        *_tidied(),
        request_body_type=body_type(pl.col("body")),
        response_body_type=pl.when(is_plain.fill_null(True)).then(
            body_type(pl.col("response_body"))
        ),
        filename=pl.coalesce(pl.col("filename").str.extract(_FILENAME, n) for n in (1, 2)),
    )


def adapt(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(
        *_tidied(),
        pl.col("version").str.strip_prefix("HTTP/"),
        request_body_type=_kind(pl.col("orig_mime_types").list.first(), _MEDIA_TYPES),
        response_body_type=_kind(pl.col("resp_mime_types").list.first(), _MEDIA_TYPES),
    )
