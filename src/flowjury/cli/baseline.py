"""`flowjury baseline`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from flowjury.cli.options import tables as options
from flowjury.errors import InputError


def baseline(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help="Captures, logs or tables: files, folders or -. Or a store."
        ),
    ],
    output: options.Output,
    false_alarms: Annotated[
        str, typer.Option(metavar="RATE", help="The share of normal rows to flag.")
    ] = "1%",
    attacks: Annotated[
        str,
        typer.Option(
            metavar="SHARE", help="How much of the input may be attacks that no signature knows."
        ),
    ] = "0%",
    seed: options.Seed = 0,
) -> None:
    """Learn what is normal from unlabelled traffic, and write it to a model file."""
    from flowjury.core.writing import check_outputs
    from flowjury.scoring.model_file import MODEL, save_model
    from flowjury.training.budget import read_share
    from flowjury.training.profile import baseline as training
    from flowjury.training.verdicts import stored

    rate = read_share(false_alarms, "--false-alarms")
    suspect = read_share(attacks, "--attacks", most=0.2)
    check_outputs([(output, MODEL)], inputs)
    store, others = stored.split_inputs(inputs)
    if store and others:
        raise InputError(store, "a store has a sample of its own: give it alone")
    table = stored.read_recent(store) if store else training.read_sample(inputs, seed)
    source = options.name_inputs(inputs)
    model = training.baseline(table, false_alarms=rate, attacks=suspect, seed=seed, source=source)
    save_model(model, output)
    assert model.profile is not None
    logging.getLogger("flowjury").info(
        f"Wrote {output}: {len(model.profile.prototypes):,} prototypes of {table.frame.height:,} "
        f"rows, {len(model.features)} features. It flags {model.profile.rate:.2%} of held-out rows."
    )
