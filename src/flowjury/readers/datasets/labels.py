"""A file's own labels to the three levels: binary, category and attack."""

from collections.abc import Callable, Mapping

import polars as pl

from flowjury.errors import InputError
from flowjury.readers.datasets.table import LEVELS, NORMAL
from flowjury.readers.text.blocks import key

# A label's category and attack, or None if it says nothing about the row.
Meaning = tuple[str, str] | None
Namer = Callable[[str], Meaning]

NORMAL_ROW = (NORMAL, NORMAL)
MOST_LABELS = 10_000

_NORMAL_WORDS = {"normal", "benign", "normaltraffic", "legitimate", "0", "false"}
_UNLABELLED = {"", "background", "nolabel", "needmanuallabel", "unknown", "unlabelled"}
_UNLABELLED |= {"unlabeled", "empty", "na", "null", "none", "nan"}


def plain(label: str) -> Meaning:
    """The meaning of a label that belongs to no known scheme.

    >>> plain("BENIGN"), plain("Scan"), plain("No Label")
    (('normal', 'normal'), ('Scan', 'Scan'), None)
    """
    if key(label) in _UNLABELLED:
        return None
    if key(label) in _NORMAL_WORDS:
        return NORMAL_ROW
    return ("attack", "attack") if key(label) in ("1", "true") else (label, label)


def grouped(categories: Mapping[str, str], spellings: Mapping[str, str] | None = None) -> Namer:
    """A scheme from each category's comma-separated attacks, and other spellings of attacks."""
    known = {key(category): (category, category) for category in categories}
    for category, attacks in categories.items():
        known |= {key(attack): (category, attack.strip()) for attack in attacks.split(",")}
    known |= {key(other): known[key(attack)] for other, attack in (spellings or {}).items()}
    return lambda label: known.get(key(label)) or plain(label.removesuffix("."))


def with_normal(normal_label: str, namer: Namer) -> Namer:
    """A scheme in which this label, and no other, is normal."""

    def meaning(label: str) -> Meaning:
        if same_label(label.partition("\t")[0], normal_label):
            return NORMAL_ROW
        usual = namer(label)
        return (f"label {label}",) * 2 if usual == NORMAL_ROW else usual

    return meaning


def same_label(label: str, other: str) -> bool:
    return label.casefold().rstrip(".") == other.strip().casefold().rstrip(".")


def as_text(labels: pl.Series) -> pl.Series:
    """Labels of any type as trimmed text, with 1.0 written as 1."""
    return (
        labels.cast(pl.String)
        .str.normalize("NFC")
        .str.strip_chars()
        .str.replace(r"^(-?\d+)[.,]0+$", "$1")
    )


def levels(labels: pl.Series, namer: Namer, name: str) -> pl.DataFrame:
    """The three label columns. Labels that differ only in case take their first spelling."""
    distinct = labels.drop_nulls().unique(maintain_order=True)
    if len(distinct) > MOST_LABELS:
        cause = f"{labels.name} has {len(distinct):,} values, and the limit is {MOST_LABELS:,}"
        raise InputError(name, cause)
    first: dict[str, Meaning] = {}
    rows = []
    for label in distinct:
        if meaning := first.setdefault(label.casefold(), namer(label)):
            rows.append((label, NORMAL if meaning == NORMAL_ROW else "attack", *meaning))
    schema = dict.fromkeys(("label", *LEVELS), pl.String)
    meanings = pl.DataFrame(rows, schema, orient="row")
    joined = labels.to_frame("label").join(meanings, "label", "left", maintain_order="left")
    return joined.select(LEVELS)


def unlabelled(rows: int) -> pl.DataFrame:
    return pl.select(pl.repeat(None, rows, dtype=pl.String).alias(level) for level in LEVELS)
