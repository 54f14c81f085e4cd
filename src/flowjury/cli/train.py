"""`flowjury train`."""

import functools
import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from flowjury.cli import table_options as options
from flowjury.cli.cluster_options import Cluster, fitting_on


def train(
    tables: options.Tables,
    output: options.Output,
    learner: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE.toml",
            help="Such as c45, reptree, forest, lightgbm, bagging:c45 or vote:c45,knn,mlp.",
        ),
    ] = "fused:deep-lightgbm,log-trees",
    false_alarms: Annotated[
        str | None,
        typer.Option(
            metavar="RATE",
            help="A share of normal rows, or alarms a day. For fused, 1% of a table or 1/day.",
        ),
    ] = None,
    select: Annotated[
        str | None,
        typer.Option(metavar="METHOD", help="Select features first, as with cfs or info-gain:20."),
    ] = None,
    balance: Annotated[
        Literal["smote", "undersample", "weights"] | None,
        typer.Option(help="Give rare classes more say."),
    ] = None,
    kalman: Annotated[
        bool,
        typer.Option(
            "--kalman", help="Filter each source's scores in time, if validation shows a gain."
        ),
    ] = False,
    kalman_row_order: Annotated[
        bool,
        typer.Option(
            "--kalman-row-order",
            help="Filter over the order of the rows instead. That can leak the labels.",
        ),
    ] = False,
    target: options.Target = options.Level.binary,
    seed: options.Seed = 0,
    label_column: options.LabelColumn = None,
    normal_label: options.NormalLabel = None,
    labels: options.Schedule = None,
    cluster: Cluster = None,
) -> None:
    """Fit a model to labelled flows and write it to a file."""
    from flowjury.readers.load import read_table
    from flowjury.scoring.model_file import save_model
    from flowjury.streams import expand, replacing
    from flowjury.training import train as training
    from flowjury.training.budget import read_budget
    from flowjury.training.filtering import train_filtered
    from flowjury.training.spec import read_spec

    spec = read_spec(learner, select, balance)
    budget = None if false_alarms is None else read_budget(false_alarms)
    options.refuse_folder(output)
    inputs = [*expand(tables), Path(learner), *([labels] if labels else [])]
    # Opened first, so that a path that cannot be written is refused before a long fit.
    with replacing(output, inputs) as scratch, fitting_on(cluster):
        table = read_table(
            tables, label_column=label_column, normal_label=normal_label, schedule=labels
        )
        source = options.name_inputs(tables)
        fit = functools.partial(
            training.train,
            learner=spec,
            false_alarms=budget,
            target=target.value,
            seed=seed,
            source=source,
        )
        if kalman or kalman_row_order:
            model = train_filtered(table, fit, row_order=kalman_row_order, source=source)
        else:
            model = fit(table)
        save_model(model, scratch)
    rows = sum(model.manifest.training.rows.values())
    logging.getLogger("flowjury").info(
        f"Wrote {output}: {spec}, {rows:,} rows, {len(model.features)} features, "
        f"{len(model.manifest.classes)} classes."
    )
