"""The look of the plots, and their way into the page."""

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from flowjury.errors import printable

INK, MUTED, RULE = "#1c2430", "#5d6877", "#e3e7ed"
# Mostly Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, RED = "#0072b2", "#d55e00"
COLOURS = (BLUE, RED, "#009e73", "#cc79a7", "#e69f00", "#5b3a8e", INK, "#56b4e9")

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a label such as $x$ is text
    "svg.fonttype": "none",
    "svg.hashsalt": "flowjury",
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.color": INK,
    "axes.edgecolor": "#aab2be",
    "axes.labelcolor": MUTED,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    **{f"{axis}tick.color": "#aab2be" for axis in "xy"},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
}


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """The page's style, whatever the user's own Matplotlib settings."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        yield


def as_address(figure: Figure) -> str:
    """A `data:` address of the figure as SVG."""
    drawn = io.BytesIO()
    figure.savefig(drawn, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
    return "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()


def percent(share: float, _place: object = None) -> str:
    return f"{100 * share:g}%"


def short(name: str, most: int = 28) -> str:
    """
    >>> short("dst_host_same_src_port_rate", 12)
    'dst_ho…_rate'
    """
    text = printable(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
