"""Metrics as tables for a terminal."""

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from flowjury.errors import printable
from flowjury.evaluation.metrics import Metrics


def report(metrics: Metrics) -> Group:
    return Group(_summary(metrics), "", _classes(metrics))


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.2%}"


def _summary(metrics: Metrics) -> Table:
    table = Table.grid(Column(), Column(justify="right"), padding=(0, 2))
    table.add_row("Rows", f"{metrics.rows:,}")
    table.add_row("Correct", f"{metrics.correct:,}")
    table.add_row("Accuracy", _percent(metrics.accuracy))
    table.add_row("Detection rate", _percent(metrics.detection_rate))
    table.add_row("False-alarm rate", _percent(metrics.false_alarm_rate))
    table.add_row("Macro F1", f"{metrics.macro_f1:.4f}")
    table.add_row("ROC area", "-" if metrics.roc_auc is None else f"{metrics.roc_auc:.4f}")
    return table


def _classes(metrics: Metrics) -> Table:
    headings = ("Rows", "Predicted", "Precision", "Recall", "F1")
    table = Table(
        Column("Class", overflow="fold"),
        *(Column(heading, justify="right", no_wrap=True) for heading in headings),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for name, found in sorted(metrics.classes.items(), key=lambda item: -item[1].rows):
        table.add_row(
            Text(printable(name)),
            f"{found.rows:,}",
            f"{found.predicted:,}",
            _percent(found.precision),
            _percent(found.recall),
            f"{found.f1:.4f}",
        )
    return table
