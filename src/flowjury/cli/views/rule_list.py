"""A store's allow rules and signatures, in a terminal, as JSON or as TOML."""

import datetime
import json
import textwrap
from collections.abc import Sequence

from flowjury.core.wording import counted
from flowjury.detection.incidents.incident import stamp
from flowjury.store.rules import Allowed, Learned, fields_of


def show(allowed: Sequence[Allowed], learned: Sequence[Learned]) -> None:
    for rule in allowed:
        print(
            f"Allow rule {rule.number}, {_history(rule)}, hides {counted(rule.hides, 'incident')}:"
        )
        print(f"    {rule.text}")
    for signature in learned:
        print(f"Signature {signature.name}, {_history(signature)}:")
        print(textwrap.indent(signature.text, "    "))
    print(f"{counted(len(allowed), 'allow rule')} and {counted(len(learned), 'signature')}.")


def print_json(allowed: Sequence[Allowed], learned: Sequence[Learned]) -> None:
    for rule in allowed:
        fields = rule._asdict() | {"made": stamp(_made(rule)), "rule": fields_of(rule.rule)}
        if not rule.sensor:
            del fields["sensor"]
        print(json.dumps({"type": "allow", **fields}))
    for made in learned:
        print(json.dumps({"type": "signature", **made._asdict(), "made": stamp(_made(made))}))


def allow_file(allowed: Sequence[Allowed]) -> str:
    tables = []
    for rule in allowed:
        fields = fields_of(rule.rule).items()
        lines = [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in fields]
        tables.append(
            "\n".join([f"# Rule {rule.number}, {_history(rule)}.", "[[allow]]", *lines, ""])
        )
    return "\n".join(tables)


def _made(rule: Allowed | Learned) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(rule.made, datetime.UTC)


def _history(rule: Allowed | Learned) -> str:
    return f"made {_made(rule):%Y-%m-%d}" + (f" from incident {rule.origin}" if rule.origin else "")
