"""Merges the note and the label of a form with what others have stored since it was shown."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from flowjury.store.incidents import Stored


class Edit(NamedTuple):
    """The texts to store. None leaves the stored one alone."""

    note: str | None
    label: str | None
    rival_label: str  # someone else's, which `label` would replace unseen


def edit_of(form: Mapping[str, str], stored: Stored) -> Edit:
    """A form says what it showed, so that a field left alone is told from one that was emptied.

    A script says nothing of the kind. It replaces what it sends, and erases nothing.
    """
    note, label = _edited(form, "note"), _edited(form, "label")
    shown, theirs = _as_typed(form.get("shown_note", stored.note)), _as_typed(stored.note)
    if note is not None and theirs not in (shown, note):
        added = note.removeprefix(shown).strip() if theirs.startswith(shown) else note
        repeated = f"\n{added}\n" in f"\n{theirs}\n"
        note = None if repeated or not added else f"{stored.note}\n{added}".strip()
    if label is not None and stored.label not in (form.get("shown_label", stored.label), ""):
        return Edit(note, label or None, stored.label)
    return Edit(note, label, "")


def _edited(form: Mapping[str, str], name: str) -> str | None:
    typed = _as_typed(form.get(name, ""))
    untouched = name not in form or typed == _as_typed(form.get(f"shown_{name}", ""))
    return None if untouched else typed


def _as_typed(text: str) -> str:
    """A browser changes line ends and NULs in text that nobody has touched."""
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd").strip()
