"""flowjury inspect"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from flowjury.cli.options.tables import AsJson, LabelColumn, NormalLabel
from flowjury.core.wording import listed
from flowjury.errors import printable

_ITEMS_SHOWN = 25
_TITLES = {
    "not_features": "not features",
    "duplicates": "duplicate rows",
    "conflicting": "rows with conflicting labels",
    "missing": "missing values",
    "infinite": "infinite values",
    "constant": "constant features",
    "predictors": "nearly predicts the label",
}


def inspect(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="A table, a log, a capture or a model."),
    ],
    label_column: LabelColumn = None,
    normal_label: NormalLabel = None,
    as_json: AsJson = False,
) -> None:
    """Say what a file is, and what in it could mislead a model."""
    from flowjury.packets.capture import is_capture
    from flowjury.readers.describe import describe_captures, describe_table
    from flowjury.readers.source import sources_of
    from flowjury.scoring.model_file import is_model, load_model

    sources = sources_of(paths)
    if len(sources) == 1 and is_model(sources[0].head):
        found = load_model(sources[0].path).describe()
    elif any(is_capture(source.head) for source in sources):
        found = describe_captures(sources)
    else:
        found = describe_table(sources, label_column=label_column, normal_label=normal_label)
    if as_json:
        print(json.dumps(found))
    else:
        _show(found)


def _show(found: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in found.items():
        if name == "categories" and value == found["labels"]:
            continue
        shown = len(value) if name == "features" and len(value) > _ITEMS_SHOWN else value
        table.add_row(_TITLES.get(name, name.replace("_", " ")), Text(printable(_spelled(shown))))
    Console().print(table)


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name} ({_spelled(item)})" for name, item in value.items()]
    if isinstance(value, list):
        return listed([_spelled(item) for item in value], _ITEMS_SHOWN) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return "none" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
