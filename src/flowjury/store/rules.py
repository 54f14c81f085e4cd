"""The allow rules and signatures that were made from verdicts, as detection takes them."""

import json
import sqlite3

from flowjury.detection.allow import AllowRule
from flowjury.detection.signatures import Signature, parse_signatures


def allow_rules(db: sqlite3.Connection) -> list[AllowRule]:
    rows = db.execute("SELECT rule FROM allow_rules ORDER BY number")
    return [AllowRule.model_validate(json.loads(rule)) for (rule,) in rows]


def signatures(db: sqlite3.Connection) -> list[Signature]:
    rows = db.execute("SELECT name, text FROM signatures ORDER BY number")
    return [found for name, text in rows for found in parse_signatures(text, f"signature {name}")]


def edition(db: sqlite3.Connection) -> tuple[int, ...]:
    """Changes whenever a rule or a signature comes or goes, since no number is used twice."""
    tables = (f"SELECT count(*), max(number) FROM {name}" for name in ("allow_rules", "signatures"))
    return tuple(value for query in tables for value in db.execute(query).fetchone())
