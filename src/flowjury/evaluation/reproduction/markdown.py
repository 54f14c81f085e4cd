"""A recipe's rows as Markdown, with the columns lined up for a terminal."""

import itertools
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from flowjury.errors import printable
from flowjury.evaluation.reproduction.recipe import Detail, Recipe
from flowjury.evaluation.reproduction.results import Lists, Row
from flowjury.readers.datasets.kdd import FEATURES as KDD_FEATURES

_DETAILS: dict[Detail, str] = {
    "false_alarm_rate": "False alarms",
    "weighted_fp_rate": "Weighted FP rate",
    "mean_recall": "Mean recall",
    "roc_auc": "ROC area",
    "shuffled": "Paper's, shuffled",
}
_KEY = (
    "Figures are percentages. The first three are accuracies: the paper's, ours under its "
    "protocol, and ours leak-free. A pair gives the same two protocols."
)
_PAIR_WIDTH = len("100.00 / 100.00")
_TEXT_WIDTH = 120


def lines(recipe: Recipe, rows: Iterable[Row]) -> Iterator[str]:
    """Nothing comes before the first row is known, and each row comes as soon as it is."""
    experiments = itertools.groupby(rows, lambda row: (row.experiment, row.data, row.why))
    for number, ((title, _, why), experiment) in enumerate(experiments):
        if not number:
            yield from (_wrapped(f"{recipe.paper}."), "", _wrapped(_KEY), "")
            yield from map(_bullet, recipe.departures)
        yield from ("", f"### {title}", "", _wrapped(why))
        for features, block in itertools.groupby(experiment, lambda row: row.features):
            yield from _feature_lists(features)
            yield from _table(recipe, block)


def _feature_lists(features: Lists) -> Iterator[str]:
    if features.select is None:
        yield from ("", f"All {len(features.all_rows)} features:")
        return
    uses = "the published list" if features.published else "what is picked on all rows"
    heading = f"Features ({features.name}). The paper's protocol uses {uses}."
    yield from ("", heading, "")
    if features.published:
        yield _bullet(f"Published: {_listed(features.published)}")
    yield _bullet(f"`{features.select}` on all rows: {_listed(features.all_rows)}")
    yield _bullet(f"On leak-free training rows: {_compared(features)}")


def _compared(features: Lists) -> str:
    """The whole list, unless it is long and close to the one before it."""
    before, after = features.all_rows, features.training_rows
    less, more = [n for n in before if n not in after], [n for n in after if n not in before]
    if less + more and (set(after) <= set(KDD_FEATURES) or len(less + more) >= len(after)):
        return _listed(after)
    changes = [f"{word} {', '.join(n)}" for word, n in (("without", less), ("with", more)) if n]
    return "; ".join(["the same", *changes])


def _listed(names: Sequence[str]) -> str:
    """KDD's features go by number, as in the papers."""
    if set(names) <= set(KDD_FEATURES):
        return ", ".join(str(KDD_FEATURES.index(name) + 1) for name in names)
    return ", ".join(names)


def _table(recipe: Recipe, rows: Iterable[Row]) -> Iterator[str]:
    details = [_DETAILS[detail].rjust(_PAIR_WIDTH) for detail in recipe.details]
    model = "Model".ljust(max(map(len, recipe.learners)))
    for number, row in enumerate(rows):
        data = "Data".ljust(len(row.data))
        figures = [" Paper", "Paper's protocol", "Leak-free", *details]
        if not number:
            rules = ["-" * (len(title) - 1) + ":" for title in figures]
            yield from ("", _line([data, model, *figures, "Notes"]))
            yield _line(["-" * len(data), "-" * len(model), *rules, "-----"])
        cells = [*map(_percent, (row.paper, row.paper_protocol, row.leak_free))]
        cells += [_detail(row, detail) for detail in recipe.details]
        aligned = [cell.rjust(len(title)) for cell, title in zip(cells, figures, strict=True)]
        yield _line([row.data, row.model.ljust(len(model)), *aligned, "; ".join(row.notes)])


def _detail(row: Row, detail: Detail) -> str:
    if detail == "shuffled":
        return _percent(row.paper_protocol_details.shuffled)
    outcomes = row.paper_protocol_details, row.leak_free_details
    return " / ".join(_percent(getattr(outcome, detail)) for outcome in outcomes)


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{100 * rate:.2f}"


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        printable(text), _TEXT_WIDTH, subsequent_indent=indent, break_on_hyphens=False
    )


def _bullet(text: str) -> str:
    return _wrapped(f"- {text}", "  ")
