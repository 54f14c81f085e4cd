"""Holds saved results of `flowjury reproduce` to the papers' figures.

    flowjury reproduce RECIPE --data DIR --json > RESULTS/RECIPE.json    # for each recipe
    python -m benchmarks.papers RESULTS [--page docs/research/papers.md]

Under the papers' protocols, the rows in HELD may be at most half a point below the paper. `--page`
also writes each recipe's tables, as the command prints them, between its markers in the page.
"""

import argparse
import re
import sys
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from benchmarks.measure import Targets
from flowjury.evaluation.reproduction import markdown
from flowjury.evaluation.reproduction.recipe import NAMES, read_recipe
from flowjury.evaluation.reproduction.results import Row

MARGIN = 0.5
ENSEMBLES = [
    f"{e} {tree}" for e in ("AdaBoost", "Bagging") for tree in ("J48", "forest", "REPTree")
]
ENSEMBLE_TABLES = {
    "KDD99, binary": "published 5",
    "KDD99, 21 classes": "published 11",
    "NSL-KDD, binary": "published 13",
    "NSL-KDD, 21 classes": "published 13",
}
# By recipe: the experiment, the feature set and the model.
HELD = {
    "cfs-ensembles": [(*table, model) for table in ENSEMBLE_TABLES.items() for model in ENSEMBLES],
    "cfs-pso-forest": [("NSL-KDD", "CFS-PSO", "Forest")],
    "dynamic-ensemble": [("Scored on the training file", "all", "Bagging naive Bayes")],
}


def saved(folder: Path, name: str) -> list[Row]:
    path = folder / f"{name}.json"
    try:
        return list(map(TypeAdapter(Row).validate_json, path.read_text().splitlines()))
    except (OSError, ValidationError):
        sys.exit(f"{path} does not hold the output of `flowjury reproduce {name} --json`")


def check(name: str, rows: list[Row], targets: Targets) -> None:
    """A row from a sample does not count."""
    whole = {(r.experiment, r.features.name, r.model): r for r in rows if not r.sample}
    found = [whole[key] for key in HELD[name] if key in whole]
    targets.at_least(f"{name}, rows on whole files", len(found), len(HELD[name]))
    for row in found:
        least = round(100 * row.paper - MARGIN, 2)
        targets.at_least(f"{name}, {row.experiment}, {row.model}", 100 * row.paper_protocol, least)


def with_tables(page: str, name: str, rows: list[Row]) -> str:
    tables = "\n".join(markdown.lines(read_recipe(name), rows))
    between = re.compile(f"(<!-- {name} -->).*?(<!-- end -->)", re.DOTALL)
    page, count = between.subn(lambda found: f"{found[1]}\n\n{tables}\n\n{found[2]}", page)
    if count != 1:
        sys.exit(f"the page needs one <!-- {name} --> followed by <!-- end -->")
    return page


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--page", type=Path)
    arguments, targets = parser.parse_args(), Targets()
    for name in HELD:
        check(name, saved(arguments.results, name), targets)
    if arguments.page:
        page = arguments.page.read_text()
        for name in NAMES:
            page = with_tables(page, name, saved(arguments.results, name))
        arguments.page.write_text(page)
    targets.finish()


if __name__ == "__main__":
    main()
