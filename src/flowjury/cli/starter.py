"""`flowjury starter`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from flowjury.cli.options import tables as options


def starter(
    runs: Annotated[
        list[Path], typer.Argument(metavar="LABDIR...", help="Folders that `flowjury lab` wrote.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for both models.")
    ],
    scenes: Annotated[
        int, typer.Option(min=1, max=1000, help="How often each run is played, in other ways.")
    ] = 20,
    seed: options.Seed = 0,
) -> None:
    """Train the starter model, for captures and for logs, from runs of the lab."""
    from flowjury.core.writing import as_input_error, check_outputs
    from flowjury.lab.starter.recipe import VARIANTS
    from flowjury.lab.starter.recording import run_in
    from flowjury.lab.starter.train import train_starter
    from flowjury.scoring.model_file import MODEL, save_model

    found = [run_in(folder) for folder in runs]
    with as_input_error(output):
        output.mkdir(parents=True, exist_ok=True)
    paths = {variant: output / f"starter-{variant}.model" for variant in VARIANTS}
    check_outputs([(path, MODEL) for path in paths.values()])
    for variant, model in train_starter(found, scenes, seed).items():
        save_model(model, paths[variant])
        rows, kinds = sum(model.manifest.training.rows.values()), len(model.manifest.alarms)
        logging.getLogger("flowjury").info(
            f"Wrote {paths[variant]}: {rows:,} rows, {len(model.features)} features, {kinds} kinds."
        )
