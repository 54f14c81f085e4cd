"""What the buttons do. Each runs inside a transaction, and returns a key of `DONE`."""

import sqlite3
from collections.abc import Callable, Mapping

from flowjury.console import notes
from flowjury.errors import InputError
from flowjury.store import blocks, rules, verdicts
from flowjury.store.incidents import Stored

Form = Mapping[str, str]

# A URL carries only the key, so that no link can put words into the console's mouth.
DONE = {
    "confirmed": "Confirmed as an attack.",
    "disallowed": "Confirmed as an attack. The allow rules that would hide its like were removed.",
    "dismissed": "Marked as a false alarm.",
    "reopened": "The verdict was taken back.",
    "allowed": "Marked as a false alarm, and the allow rule was added.",
    "signature": "Confirmed, and the signature was added.",
    "requested": "The block was requested. The sensor checks it before it acts.",
    "lifting": "Unblocking was requested.",
    "removed": "The rule was removed.",
}


def save_words(db: sqlite3.Connection, stored: Stored, form: Form, now: float) -> None:
    """The note and the label, which every button on an incident saves."""
    note, label, rival = notes.edit_of(form, stored)
    if rival and label and verdicts.attack_name(label) != rival:
        raise InputError("The label", f"has become {rival} meanwhile; press again to replace it")
    verdicts.annotate(db, stored, now, note, label)


def _confirm(db: sqlite3.Connection, stored: Stored, form: Form, now: float) -> str:
    return "disallowed" if rules.confirm(db, stored, now) else "confirmed"


def _dismiss(db: sqlite3.Connection, stored: Stored, form: Form, now: float) -> str:
    verdicts.give(db, stored, False, now)
    return "dismissed"


def _reopen(db: sqlite3.Connection, stored: Stored, form: Form, now: float) -> str:
    verdicts.take_back(db, stored)
    return "reopened"


def _allow(db: sqlite3.Connection, stored: Stored, form: Form, now: float) -> str:
    rule = rules.propose_allow(db, stored)
    if form.get("rule") != rules.text_of(rule):
        raise InputError("The rule", "has changed as the incident grew; read it again")
    verdicts.give(db, stored, False, now)
    rules.add_allow(db, rule, stored.incident.id, now)
    return "allowed"


def _make_signature(db: sqlite3.Connection, stored: Stored, form: Form, now: float) -> str:
    rules.make_signature(db, stored, form.get("name", ""), now)
    return "signature"


def _enter(db: sqlite3.Connection, stored: Stored, form: Form, now: float) -> str:
    """The Enter key, in the label or in the name of a signature."""
    return (_make_signature if form.get("name") else _confirm)(db, stored, form, now)


def _block(db: sqlite3.Connection, stored: Stored, form: Form, now: float) -> str:
    address = form.get("address", "")
    if address not in (*stored.incident.sources, *stored.incident.targets):
        raise InputError(address[:60] or "The address", "is not a host of this incident")
    blocks.request(db, address, stored.incident.id, now)
    return "requested"


def _unblock(db: sqlite3.Connection, form: Form, now: float) -> str:
    address = form.get("address", "")
    if not blocks.ask_to_lift(db, address, now):
        raise InputError(address, "is not blocked")
    return "lifting"


def _remove_allow(db: sqlite3.Connection, form: Form, now: float) -> str:
    number = form.get("number", "")
    if not number.isdecimal() or len(number) > 18:
        raise InputError("The allow rule", "name it by its number")
    rules.remove_allow(db, int(number))
    return "removed"


def _remove_signature(db: sqlite3.Connection, form: Form, now: float) -> str:
    rules.remove_signature(db, form.get("name", ""))
    return "removed"


ON_RULES: dict[str, Callable[[sqlite3.Connection, Form, float], str]] = {
    "unblock": _unblock,
    "remove-allow": _remove_allow,
    "remove-signature": _remove_signature,
}
ON_INCIDENT: dict[str, Callable[[sqlite3.Connection, Stored, Form, float], str]] = {
    "confirm": _confirm,
    "dismiss": _dismiss,
    "reopen": _reopen,
    "allow": _allow,
    "signature": _make_signature,
    "enter": _enter,
    "block": _block,
    "unblock": lambda db, stored, form, now: _unblock(db, form, now),
    "remove-allow": lambda db, stored, form, now: _remove_allow(db, form, now),
}
