"""Plots of how the learners did."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from flowjury.evaluation.metrics import Metrics
from flowjury.evaluation.ranking import Ranked, precision_line, ranked_folds, roc_line
from flowjury.evaluation.report.canvas import COLOURS, INK, MUTED, percent, short
from flowjury.evaluation.results import Evaluation, Result

MOST_CLASSES = 24

_POINTS = 400
_BASELINE_DASHES = (":", "--")


def ranked(result: Result) -> list[Ranked]:
    answers = result.answers
    return ranked_folds(answers.attack, answers.scores, answers.folds)


def roc_curves(evaluation: Evaluation) -> Figure:
    """On a log scale, since only the smallest false-alarm rates are of any use."""
    normal_rows = max(np.count_nonzero(~fold.positive) for fold in ranked(evaluation.learners[0]))
    rates = np.geomspace(np.clip(1 / normal_rows, 1e-5, 0.1), 1, _POINTS)
    figure, axes = _curves(evaluation, rates, roc_line, "roc_auc")
    axes.set(xscale="log", xlim=(rates[0], 1), xlabel="False-alarm rate", ylabel="Detection rate")
    axes.xaxis.set_major_formatter(percent)
    axes.xaxis.set_minor_locator(NullLocator())
    return figure


def precision_curves(evaluation: Evaluation) -> Figure:
    recalls = np.linspace(0, 1, _POINTS + 1)[1:]
    figure, axes = _curves(evaluation, recalls, precision_line, "pr_auc")
    axes.set(xlim=(0, 1.01), xlabel="Detection rate", ylabel="Precision")
    axes.xaxis.set_major_formatter(percent)
    return figure


def _curves(
    evaluation: Evaluation,
    across: np.ndarray,
    line: Callable[[list[Ranked], np.ndarray], np.ndarray],
    area: str,
) -> tuple[Figure, Axes]:
    results, learners = evaluation.results, len(evaluation.learners)
    figure = Figure((5, 3.5 + 0.19 * len(results)))
    axes = figure.subplots()
    for place, result in enumerate(results):
        (drawn,) = axes.plot(across, line(ranked(result), across))
        if place < learners:
            drawn.set(color=COLOURS[place % len(COLOURS)], linewidth=1.8, zorder=3)
        else:
            drawn.set(color=MUTED, linewidth=1.2, linestyle=_BASELINE_DASHES[place - learners])
    labels = [f"{short(r.name, 48)} (area {getattr(r.metrics, area):.4f})" for r in results]
    figure.legend(axes.lines, labels, loc="outside lower left")
    axes.set_ylim(0, 1.02)
    axes.yaxis.set_major_formatter(percent)
    axes.grid()
    return figure, axes


def confusion_map(metrics: Metrics) -> Figure:
    """Counts, shaded by their share of the true class so that a rare class's errors show."""
    names, counts = _confusion_counts(metrics)
    occurring = np.flatnonzero(counts.any(axis=1))
    true_names, counts = [names[index] for index in occurring], counts[occurring]
    shares = counts / counts.sum(axis=1, keepdims=True)
    many, margin = len(names) > 8, 0.5 + 0.07 * max(map(len, names))
    slanted = many or max(map(len, names)) > 9
    cell = (0.4, 0.28) if many else (0.75, 0.45)
    size = cell[0] * len(names) + margin, cell[1] * len(counts) + (0.8 * margin if slanted else 0.6)
    figure = Figure(size)
    axes = figure.subplots()
    axes.pcolormesh(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1.1, edgecolors="white", lw=1)
    for row, column in np.argwhere(counts).tolist():
        text, colour = f"{counts[row, column]:,}", "white" if shares[row, column] > 0.45 else INK
        look = {"color": colour, "size": 7 if many else 9, "ha": "center", "va": "center"}
        axes.text(column + 0.5, row + 0.5, text, look)
    label_cells(axes, names, true_names, slanted)
    axes.set(xlabel="Predicted", ylabel="True")
    return figure


def label_cells(axes: Axes, columns: list[str], rows: list[str], slanted: bool = True) -> None:
    """Name the columns and rows of a heat map, with the first row on top."""
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns)
    if slanted:
        for label in axes.get_xticklabels():
            label.set(rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _confusion_counts(metrics: Metrics) -> tuple[list[str], np.ndarray]:
    """The smallest classes share the last row and column, if there are too many."""
    place = {name: min(index, MOST_CLASSES - 1) for index, name in enumerate(metrics.classes)}
    names = [short(name) for name in place][:MOST_CLASSES]
    if len(place) > MOST_CLASSES:
        names[-1] = f"{len(place) - MOST_CLASSES + 1} others"
    counts = np.zeros((len(names), len(names)), int)
    for true, row in metrics.confusion.items():
        for given, count in row.items():
            counts[place[true], place[given]] += count
    return names, counts
