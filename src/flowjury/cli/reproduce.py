"""`flowjury reproduce`."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

import typer

from flowjury.cli.options import tables as options
from flowjury.cli.options.cluster import Cluster, fitting_on


def reproduce(
    recipe: Annotated[
        str,
        typer.Argument(
            metavar="RECIPE",
            help="automl-kalman, cfs-ensembles, cfs-pso-forest, dynamic-ensemble or gtcs-vote.",
        ),
    ],
    data: Annotated[
        Path, typer.Option(metavar="DIR", help="A folder that holds the data sets, by any names.")
    ],
    quick: Annotated[
        bool, typer.Option("--quick", help="Try the recipe on a small sample of each data set.")
    ] = False,
    as_json: options.AsJson = False,
    cluster: Cluster = None,
) -> None:
    """Run a paper's experiments under its own protocol and under a leak-free one."""
    from flowjury.evaluation.reproduction import markdown, results
    from flowjury.evaluation.reproduction.datasets import Folder
    from flowjury.evaluation.reproduction.recipe import read_recipe

    chosen = read_recipe(recipe)
    rows = results.reproduce(chosen, Folder(data), quick)
    objects = (json.dumps(dataclasses.asdict(row)) for row in rows)
    with fitting_on(cluster):
        for line in objects if as_json else markdown.lines(chosen, rows):
            print(line, flush=True)
