import json
import logging

import numpy as np
import polars as pl
import pytest

from flowjury.readers.load import read_table
from flowjury.scoring.model_file import load_model
from flowjury.training.budget import Budget, read_budget
from flowjury.training.thresholds import HeldOut, spend
from flowjury.training.timeline import AlarmTimeline
from testing.craft import CLIENT, SERVER, write
from testing.scenes import scan
from tests.detection.test_anomalies import office, uploads


def alarms(result):
    return sum(json.loads(line)["severity"] != "low" for line in result.out.splitlines())


def bursts(count, every):
    """Six flows in six seconds from one source, now and again."""
    seconds = (np.arange(count)[:, None] * every + np.arange(6)).ravel()
    time = pl.Series(seconds * 10**9).cast(pl.Datetime("ns"))
    ones = dict.fromkeys(["fwd_packets", "source_targets_1m", "target_sources_1m"], 1)
    rows = pl.DataFrame({"start": time}).with_row_index("flow_id")
    return AlarmTimeline(rows.with_columns(src=pl.lit("a"), dst=pl.lit("b"), **ones), False)


def test_alarms_are_counted_as_detect_raises_them(cli, tmp_path):
    (tmp_path / "plan.csv").write_text(f"src,dst,label\n{CLIENT},{SERVER},probe\n")
    path = write(tmp_path / "old", office(0, minutes=30) + scan(range(1, 201), gap=0.5))
    options = "--labels", tmp_path / "plan.csv", "--false-alarms", "1%", "--learner", "fused:c45"
    assert cli("train", path, "-o", tmp_path / "m", *options).status == 0
    model = load_model(tmp_path / "m")
    scans = [("10.0.0.5", 0, 50), ("10.0.0.5", 900, 50), ("10.0.0.5", 9000, 50), ("10.0.0.6", 5, 2)]
    packets = office(1, minutes=30) + uploads("10.0.2.1", 300)
    for source, start, ports in scans:
        packets += scan(range(1, ports + 1), gap=0.5, src=source, start=start)
    path = write(tmp_path / "new", packets)
    rows = read_table(path).frame
    classified = model.verdicts(rows, profile=False)[0] == model.classes.index("attack")
    far = model.profile.distances(rows) > model.profile.threshold
    counted = AlarmTimeline(rows, True).alarms(classified, far)
    jurors = "--model", tmp_path / "m", "--jurors", "classifiers,profile"
    assert counted == alarms(cli("detect", path, "--json", *jurors)) == 4
    alone = alarms(cli("detect", path, "--json", *jurors[:-1], "classifiers"))
    assert AlarmTimeline(rows, True).alarms(classified, np.zeros_like(far)) == alone == 2


def test_a_silence_counts_for_an_hour_at_most():
    assert bursts(3, every=10**7).days * 86_400 == pytest.approx(2 * 3600 + 15)


@pytest.mark.parametrize(("budget", "flagged"), [("1/day", 3), ("2/day", 7), ("3.5/week", 1)])
def test_a_daily_budget_flags_as_many_bursts_as_it_allows(budget, flagged, caplog):
    caplog.set_level(logging.INFO, "flowjury")
    timeline, scores = bursts(2881, every=120), np.full((2881, 6), 0.1)  # four days
    scores[50::100] = np.linspace(0.4, 0.2, 29)[:, None]
    held = HeldOut(scores.ravel(), scores.ravel(), profile_share=0)
    thresholds, _ = spend(held, read_budget(budget), timeline)
    assert timeline.alarms(*held.flags(thresholds)) == flagged
    assert f"alarms in 4.0 days: {flagged}." in caplog.text and "guess" not in caplog.text


def test_traffic_too_short_for_the_budget_is_owned_up_to(caplog):
    caplog.set_level(logging.INFO, "flowjury")
    held = HeldOut(np.linspace(0, 0.1, 600), np.zeros(600), profile_share=0)
    thresholds, _ = spend(held, Budget(per_day=1), bursts(100, every=120))
    assert thresholds.score == 0.5
    assert "lasts 3.3 hours and measuring 1/day false alarms takes 2.0 days" in caplog.text
