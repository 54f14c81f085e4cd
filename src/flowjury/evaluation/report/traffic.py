"""Plots of the traffic itself."""

import math

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator

from flowjury.evaluation.predictions import commonest_first
from flowjury.evaluation.report.canvas import BLUE, COLOURS, MUTED, RED, percent, short
from flowjury.evaluation.report.performance import label_cells
from flowjury.evaluation.report.survey import Survey
from flowjury.readers.datasets.table import NORMAL
from flowjury.scoring.nodes.votes import compressed

_RANKED, _COMPARED, _VALUES, _BINS = 20, 6, 6, 24
_SIDES = {NORMAL: BLUE, "attack": RED}
_MARKERS = "o^sDvP"


def feature_ranks(gains: dict[str, float]) -> Figure:
    names = list(gains)[:_RANKED]
    figure = Figure((5, 0.7 + 0.21 * len(names)))
    axes = figure.subplots()
    bars = axes.barh(range(len(names)), [gains[name] for name in names], 0.7, color=BLUE)
    axes.bar_label(bars, fmt="%.3f", padding=3, size=8, color=MUTED)
    axes.set_yticks(range(len(names)), map(short, names))
    axes.set(xlabel="Information gain, bits", ylim=(len(names) - 0.4, -0.6))
    axes.set_xlim(0, 1.15 * gains[names[0]] or 1)
    axes.tick_params(axis="y", length=0)
    return figure


def correlation_map(names: list[str], matrix: np.ndarray) -> Figure:
    figure = Figure((5, min(4.9, 2.4 + 0.25 * len(names))))
    axes = figure.subplots()
    cells = axes.pcolormesh(matrix, cmap="RdBu_r", vmin=-1, vmax=1, edgecolors="white", lw=0.5)
    labels = [short(name) for name in names]
    label_cells(axes, labels, labels)
    axes.tick_params(labelsize=7.5)
    scale = figure.colorbar(cells, ticks=[-1, 0, 1], shrink=0.6, aspect=25)
    scale.ax.spines[:].set_visible(False)
    return figure


def distributions(found: Survey) -> Figure:
    """Normal against attack, for the best features."""
    columns = found.features.get_columns()[:_COMPARED]
    lines = math.ceil(len(columns) / 3)
    figure = Figure((10.4, 0.3 + 2.2 * lines))
    for place, column in enumerate(columns, 1):
        axes = figure.add_subplot(lines, 3, place)
        draw = _histogram if column.dtype.is_numeric() else _commonest_values
        draw(axes, column, [~found.attack, found.attack])
        axes.set_title(short(column.name, 40), loc="left", weight="bold")
    patches = [Patch(color=colour, alpha=0.7) for colour in _SIDES.values()]
    figure.legend(patches, list(_SIDES), loc="outside upper left", ncols=2)
    return figure


def _histogram(axes: Axes, column: pl.Series, sides: list[np.ndarray]) -> None:
    values = column.cast(pl.Float64).to_numpy(writable=True)
    present = np.isfinite(values)
    sizes = np.abs(values[present])
    if logarithmic := sizes.max() > 20 * max(np.median(sizes), 1):
        values = compressed(values)
    low, high = values[present].min(), values[present].max()
    edges = np.linspace(low, max(high, low + 1e-9 * max(abs(low), 1)), _BINS + 1)
    for rows, colour in zip(sides, _SIDES.values(), strict=True):
        shares = np.histogram(values[rows & present], edges)[0] / rows.sum()
        axes.stairs(shares, edges, fill=True, color=colour, alpha=0.35)
        axes.stairs(shares, edges, color=colour)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(percent)
    if logarithmic:
        _mark_powers_of_ten(axes, low, high)
    elif sizes.max() >= 10_000:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    missing = f"{1 - present.mean():.1%} missing" if not present.all() else ""
    axes.set_xlabel(", ".join(filter(None, ["log scale" if logarithmic else "", missing])))


def _mark_powers_of_ten(axes: Axes, low: float, high: float) -> None:
    """On an axis of compressed values from `low` to `high`."""
    decades = int(max(-low, high) / math.log(10))
    step = math.ceil((high - low) / math.log(10) / 5) or 1
    powers = 10.0 ** np.arange(step, decades + 1, step)
    marks = np.r_[-powers[::-1], 0, powers]
    marks = marks[(low <= compressed(marks)) & (compressed(marks) <= high)]
    axes.set_xticks(compressed(marks), map(EngFormatter(sep=""), marks))


def _commonest_values(axes: Axes, column: pl.Series, sides: list[np.ndarray]) -> None:
    text = column.cast(pl.String).fill_null("(missing)")
    values = commonest_first(text)[:_VALUES]
    places = np.arange(len(values))
    for rows, colour, shift in zip(sides, _SIDES.values(), (-0.19, 0.19), strict=True):
        shares = [(text == value).to_numpy()[rows].mean() for value in values]
        axes.barh(places + shift, shares, 0.36, color=colour, alpha=0.7)
    axes.set_yticks(places, [short(value, 14) for value in values])
    axes.invert_yaxis()
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(percent)


def scatter_map(points: np.ndarray, categories: pl.Series) -> Figure:
    """Normal traffic is blue. The smallest categories share grey, if there are too many."""
    attacks = commonest_first(categories.filter(categories != NORMAL))
    named = [NORMAL, *attacks[: len(COLOURS) - 1]]
    figure = Figure((10.4, 5.2))
    axes, labels = figure.subplots(), []
    layers = [(short(name), categories == name) for name in named]
    layers.append((f"{len(attacks) + 1 - len(named)} others", ~categories.is_in(named)))
    for place, ((label, rows), colour) in enumerate(
        zip(layers, [*COLOURS, "#9aa3af"], strict=False)
    ):
        if rows.any():
            x, y = points[rows.to_numpy()].T
            axes.scatter(x, y, 16, colour, marker=_MARKERS[place % len(_MARKERS)], alpha=0.7, lw=0)
            labels.append(label)
    figure.legend(axes.collections, labels, loc="outside right upper", markerscale=1.6)
    axes.set_axis_off()
    return figure
