"""`flowjury evaluate`."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

import typer

from flowjury.cli import table_options as options


def evaluate(
    tables: options.Tables,
    model: Annotated[Path, typer.Option(metavar="FILE", help="A model from `flowjury train`.")],
    as_json: options.AsJson = False,
    label_column: options.LabelColumn = None,
    normal_label: options.NormalLabel = None,
    labels: options.Schedule = None,
) -> None:
    """Measure a model on labelled flows."""
    from rich.console import Console

    from flowjury.evaluation.frozen import evaluate_model
    from flowjury.evaluation.terminal import report
    from flowjury.readers.load import read_table
    from flowjury.scoring.model_file import load_model

    frozen = load_model(model)
    table = read_table(
        tables, label_column=label_column, normal_label=normal_label, schedule=labels
    )
    metrics = evaluate_model(frozen, table, options.name_inputs(tables))
    if as_json:
        print(json.dumps(dataclasses.asdict(metrics)))
    else:
        Console().print(report(metrics))
