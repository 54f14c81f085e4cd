"""A labelled table in, a frozen model out."""

from flowjury.errors import InputError
from flowjury.learners import progress
from flowjury.readers.table import NORMAL, Table
from flowjury.scoring.manifest import Target
from flowjury.scoring.model import Model
from flowjury.training.build import make_learner
from flowjury.training.complaints import plain_complaints
from flowjury.training.examples import examples
from flowjury.training.freezing import freeze
from flowjury.training.record import record
from flowjury.training.spec import DEFAULT, Spec, read_spec
from flowjury.training.usual import usual_values


def train(
    table: Table,
    learner: str | Spec = DEFAULT,
    *,
    target: Target = "binary",
    seed: int = 0,
    source: str = "the table",
) -> Model:
    """Fit a learner to the table's labelled rows and freeze it. Errors name `source`."""
    spec = read_spec(learner) if isinstance(learner, str) else learner
    features, labels = examples(table, target, source)
    counts = dict(labels.value_counts().sort(labels.name).iter_rows())
    if NORMAL not in counts:
        raise InputError(source, "no row is normal: name the normal class with --normal-label")
    with plain_complaints(f"fitting {spec}"), progress.task(f"{len(labels):,} rows"):
        return freeze(
            make_learner(spec, seed=seed).fit(features, labels),
            family=table.family,
            partial_records=table.partial_records,
            target=target,
            normal_class=NORMAL,
            usual=usual_values(features.filter(labels == NORMAL)),
            training=record(str(spec), seed, counts, table.hashes),
        )
