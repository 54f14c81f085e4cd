"""Results as tables of text, which the terminal and the report both lay out."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from flowjury.errors import printable
from flowjury.evaluation.intervals import Interval
from flowjury.evaluation.metrics import ClassMetrics, Metrics
from flowjury.evaluation.ranking import FIGURES
from flowjury.evaluation.results import Evaluation, Result, Share

_OVERALL = {
    "accuracy": "Accuracy",
    "detection_rate": "Detection rate",
    "false_alarm_rate": "False-alarm rate",
    "precision": "Precision",
    "f1": "F1",
    "macro_f1": "Macro F1",
    "mcc": "MCC",
    "kappa": "Kappa",
    "roc_auc": "ROC area",
    "pr_auc": "PR area",
    "recall_at_0_1_percent": "Recall at 0.1% FA",
    "recall_at_1_percent": "Recall at 1% FA",
}
_TITLES = {**_OVERALL, "recall": "Recall"}
_OF_VERDICTS = ("recall", "false_alarm_rate", "precision", "f1", "mcc", "kappa")
_NOT_SHARES = ("f1", "macro_f1", "mcc", "kappa", "roc_auc", "pr_auc")

KEY = (
    "Ranges are 95% confidence intervals. FA is false alarms. A dash means too few rows: recall at "
    "0.1% FA needs 1,000 normal rows in each fold."
)


class Cell(NamedTuple):
    value: str
    interval: str = ""


class TextTable(NamedTuple):
    corner: str
    headings: list[str]
    rows: list[tuple[str, list[Cell]]]


def overall_table(evaluation: Evaluation) -> TextTable:
    results = evaluation.results
    rows = [
        (title, [_figure(r.metrics, figure, r.intervals.overall) for r in results])
        for figure, title in _OVERALL.items()
    ]
    if results[0].new_rows:
        rows.insert(1, ("Accuracy, new rows", [_share(r.new_rows) for r in results if r.new_rows]))
    rows += [
        ("Correct rows", [Cell(f"{r.metrics.correct:,}") for r in results]),
        ("Fit time", [_seconds(r.fit_seconds) for r in results]),
        ("Scoring time", [_seconds(r.score_seconds) for r in results]),
    ]
    return TextTable("", _names(results), rows)


def class_tables(result: Result) -> list[TextTable]:
    """The figures of the verdicts, then those of the scores."""
    return [_class_table(result, figures) for figures in (_OF_VERDICTS, FIGURES)]


def _class_table(result: Result, figures: Sequence[str]) -> TextTable:
    rows = []
    for name, found in result.metrics.classes.items():
        cells = [_figure(found, figure, result.intervals.classes[name]) for figure in figures]
        rows.append((printable(name), [Cell(f"{found.rows:,}"), *cells]))
    return TextTable("Class", ["Rows", *(_TITLES[figure] for figure in figures)], rows)


def attack_table(evaluation: Evaluation) -> TextTable | None:
    """The detection rate of each type of attack, unless it would only repeat the overall one."""
    results, attacks = evaluation.results, evaluation.learners[0].attacks
    rows = [
        (printable(name), [Cell(f"{share.rows:,}"), *(_share(r.attacks[name]) for r in results)])
        for name, share in attacks.items()
    ]
    return TextTable("Attack", ["Rows", *_names(results)], rows) if len(attacks) > 1 else None


def _names(results: Sequence[Result]) -> list[str]:
    return [printable(result.name) for result in results]


def _figure(found: Metrics | ClassMetrics, figure: str, intervals: Mapping[str, Interval]) -> Cell:
    if (value := getattr(found, figure)) is None:
        return Cell("-")
    if figure not in _NOT_SHARES:
        return _percent(value, intervals[figure])
    low, high = intervals.get(figure, (None, None))
    return Cell(f"{value:z.4f}", "" if low is None else f"{low:z.4f}..{high:z.4f}")


def _share(share: Share) -> Cell:
    return _percent(share.rate, share.interval)


def _percent(rate: float, interval: Interval) -> Cell:
    return Cell(f"{rate:.2%}", "..".join(f"{100 * end:.2f}" for end in interval))


def _seconds(seconds: float | None) -> Cell:
    if not seconds:
        return Cell("-")
    return Cell(f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:,.1f} s")
