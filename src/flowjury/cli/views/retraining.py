"""The end of `flowjury train` on a store: the comparison, and what becomes of the model file."""

from pathlib import Path

from flowjury.errors import printable
from flowjury.training.verdicts.retraining import Comparison

_ROWS = (
    "Confirmed incidents found",
    "Their flows flagged",
    "Dismissed flows flagged",
    "Later normal flows flagged",
)


def show_comparison(trial: Comparison, output: Path, replaces: bool) -> None:
    starter = "starter + " if trial.beside_starter else ""
    lines = [("", "Held out", f"{starter}old" if replaces else "starter", f"{starter}new")]
    for title, held, old, new in zip(_ROWS, trial.held, trial.old, trial.new, strict=True):
        lines.append((title, f"{held:,}", _share(old, held), _share(new, held)))
    for line in lines:
        print("{:<27}{:>9}{:>18}{:>18}".format(*line))
    print(printable(_outcome(trial, output, replaces)))


def _share(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.1%})" if total else "0"


def _outcome(trial: Comparison, output: Path, replaces: bool) -> str:
    if trial.objections:
        kept = f"Kept {output} as it was" if replaces else f"Did not write {output}"
        return f"{kept}: the new model {', and '.join(trial.objections)}."
    rows = trial.model.manifest.training.rows.items()
    learned = ", ".join(f"{count:,} {name}" for name, count in rows)
    return f"Wrote {output}, from {learned} rows."
