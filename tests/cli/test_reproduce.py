import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchmarks import papers
from benchmarks.measure import Targets
from flowjury.evaluation.reproduction.datasets import Folder
from flowjury.evaluation.reproduction.recipe import NAMES, read_recipe
from flowjury.evaluation.reproduction.results import reproduce


def quick_rows(cli, recipe, folder):
    result = cli("reproduce", recipe, "--data", folder, "--quick", "--json")
    assert result.status == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()], result.err


@pytest.fixture
def gtcs(tmp_path):
    """A folder with a made-up file that has GTCS's column names and labels."""
    kind = np.arange(200) % 5
    columns = ["Flow Duration", "Tot Fwd Pkts", "Tot Bwd Pkts", "Flow IAT Mean"]
    values = np.random.default_rng(0).normal(10 * kind[:, None], 1, (200, 4))
    labels = np.array(["Benign", "Botnet", "BruteForce", "DDoS", "Infiltration"])[kind]
    pl.DataFrame(values, columns).with_columns(Label=labels).write_csv(tmp_path / "anything")
    return tmp_path


@pytest.mark.parametrize("name", NAMES)
def test_quick_gives_every_row_of_a_recipe(cli, shared, name):
    rows, _ = quick_rows(cli, name, shared / "tables")
    tables = [table for each in read_recipe(name).experiments for table in each.rows.values()]
    assert [row["model"] for row in rows] == [model for table in tables for model in table]
    published = [figure / 100 for table in tables for figure in table.values()]
    assert [row["paper"] or np.nan for row in rows] == pytest.approx(published, nan_ok=True)
    for row in rows:
        assert row["sample"] and "sample" in row["data"] and row["why"]
        assert row["stand_in"] == ("stand-in" in row["data"]) == (name == "gtcs-vote")
    for column in ("paper_protocol", "leak_free"):
        assert 0.7 < np.median([row[column] for row in rows]) <= 1


def test_the_gtcs_file_displaces_the_stand_ins(cli, shared, gtcs):
    for name in ("BENIGN_2500.csv.gz", "Botnet_736.csv.gz"):
        shutil.copy(shared / "tables/cicids2017-improved" / name, gtcs)
    rows, notes = quick_rows(cli, "gtcs-vote", gtcs)
    assert {row["data"] for row in rows} == {"GTCS (sample)"}
    assert len(rows[0]["leak_free_details"]["recall"]) == 5
    assert "Not found" not in notes
    assert Folder(gtcs).find("cse-cic-ids2018") == []


def test_our_own_labelled_flows_stand_in_for_gtcs(cli, shared, tmp_path):
    log = shared / "logs/zeek/ctu_sme11.conn.log.labeled"
    assert cli("flows", log, "-o", tmp_path / "ours.parquet").status == 0
    rows, notes = quick_rows(cli, "gtcs-vote", tmp_path)
    assert {row["data"] for row in rows} == {"flowjury flows (stand-in, sample)"}
    assert "GTCS (from the paper's authors" in notes


def test_the_table_has_the_three_figures_and_the_features(cli, gtcs):
    lines = cli("reproduce", "gtcs-vote", "--data", gtcs, "--quick").out.splitlines()
    cells = [[cell.strip() for cell in line.split("|")[1:6]] for line in lines]
    (row,) = [row for row in quick_rows(cli, "gtcs-vote", gtcs)[0] if row["paper"] == 0.9429]
    ours = [f"{100 * row[column]:.2f}" for column in ("paper_protocol", "leak_free")]
    assert ["GTCS (sample)", "J48", "94.29", *ours] in cells
    assert any(line.startswith("- `info-gain:44` on all rows: Flow Duration") for line in lines)


@pytest.mark.parametrize(
    ("recipe", "folder", "cause"),
    [
        ("cfs", ".", "is not a recipe: choose from automl-kalman"),
        ("gtcs-vote", "nowhere", "no such folder"),
        ("gtcs-vote", "anything", "is not a folder"),
        ("cfs-ensembles", ".", "KDD99 10% (kddcup.data_10_percent.gz, from the UCI KDD Archive)"),
    ],
)
def test_bad_input_gets_one_line(cli, gtcs, recipe, folder, cause):
    result = cli("reproduce", recipe, "--data", gtcs / folder)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err


@pytest.mark.parametrize(
    ("accuracy", "sample", "status"), [(0.983, False, 0), (0.982, False, 1), (0.99, True, 1)]
)
def test_the_benchmark_allows_half_a_point_and_no_sample(gtcs, accuracy, sample, status):
    row = next(reproduce(read_recipe("gtcs-vote"), Folder(gtcs), quick=True))
    row = replace(row, experiment="NSL-KDD", features=replace(row.features, name="CFS-PSO"))
    row = replace(row, model="Forest", paper=0.9878, paper_protocol=accuracy, sample=sample)
    targets = Targets()
    papers.check("cfs-pso-forest", [row], targets)
    with pytest.raises(SystemExit) as stop:
        targets.finish()
    assert stop.value.code == status


def test_the_benchmark_rewrites_only_one_recipes_part_of_the_page(gtcs):
    rows = [next(reproduce(read_recipe("gtcs-vote"), Folder(gtcs), quick=True))]
    rest = "<!-- end -->\nkept\n<!-- other -->\n<!-- end -->\n"
    page = papers.with_tables(f"<!-- gtcs-vote -->\n{rest}", "gtcs-vote", rows)
    assert page.endswith(rest) and page.count("| GTCS (sample) | Naive Bayes") == 1
    assert papers.with_tables(page, "gtcs-vote", rows) == page
