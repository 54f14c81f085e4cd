"""An evaluation as the plain values that `--json` prints."""

from dataclasses import asdict
from typing import Any

from flowjury.evaluation.results import Evaluation, Result


def document(evaluation: Evaluation) -> dict[str, Any]:
    """The first learner's fields are repeated at the top level."""
    learners = [_result(result) for result in evaluation.learners]
    return {
        **learners[0],
        "protocol": evaluation.protocol,
        "method": evaluation.method,
        "folds": len(evaluation.learners[0].answers.folds),
        "target": evaluation.target,
        "seed": evaluation.seed,
        "in_training": evaluation.in_training,
        "notes": evaluation.notes,
        "learners": learners,
        "baselines": [_result(result) for result in evaluation.baselines],
    }


def _result(result: Result) -> dict[str, Any]:
    metrics = asdict(result.metrics)
    for name, intervals in result.intervals.classes.items():
        metrics["classes"][name]["intervals"] = intervals
    return {
        "name": result.name,
        **metrics,
        "intervals": result.intervals.overall,
        "attacks": {name: asdict(share) for name, share in result.attacks.items()},
        "new_rows": result.new_rows and asdict(result.new_rows),
        "features": result.features,
        "fit_seconds": result.fit_seconds,
        "score_seconds": result.score_seconds,
    }
