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
        str | None,
        typer.Option(
            metavar="RATE",
            help="The share of normal rows to flag, or for traffic a number of alarms, such as "
            "2/week. Else 1% and 1/day.",
        ),
    ] = None,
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
    from flowjury.detection.habits.learner import STATE_KEY, HabitLearner
    from flowjury.scoring.model_file import MODEL, save_model
    from flowjury.store import state
    from flowjury.store.database import open_store
    from flowjury.training.budget import read_budget, read_share
    from flowjury.training.profile import baseline as training
    from flowjury.training.verdicts import stored

    budget = read_budget("1/day" if false_alarms is None else false_alarms)
    suspect = read_share(attacks, "--attacks", most=0.2)
    check_outputs([(output, MODEL)], inputs)
    store, others = stored.split_inputs(inputs)
    if store and others:
        raise InputError(store, "a store has a sample of its own: give it alone")
    if store:
        table = stored.read_recent(store)
        with open_store(store) as db:
            learner = HabitLearner(state.get(db, STATE_KEY))
    else:
        table = training.read_sample(inputs, seed, learner=(learner := HabitLearner()))
    if false_alarms and budget.per_day and table.family != "flows":
        raise InputError(
            "--false-alarms", "a number of alarms needs traffic: give a share, such as 1%"
        )
    habits = learner.habits(budget.per_day) if table.family == "flows" else None
    source = options.name_inputs(inputs)
    model = training.baseline(
        table, false_alarms=budget.share, attacks=suspect, seed=seed, source=source, habits=habits
    )
    save_model(model, output)
    assert model.profile is not None
    log = logging.getLogger("flowjury")
    if habits and (sizes := [f"{len(t):,} {name}" for name, t in habits.tables.items() if len(t)]):
        log.info(f"Habits: {', '.join(sizes)}.")
    log.info(
        f"Wrote {output}: {len(model.profile.prototypes):,} prototypes of {table.frame.height:,} "
        f"rows, {len(model.features)} features. It flags {model.profile.rate:.2%} of held-out rows."
    )
