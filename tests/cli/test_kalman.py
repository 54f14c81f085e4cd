import json

import numpy as np
import polars as pl


def write_log(path, seed, rows=1500):
    """Ten sources, of which five always attack. Only a noisy size tells their flows apart."""
    random = np.random.default_rng(seed)
    sources = random.integers(10, size=rows)
    columns = {
        "ts": 1.7e9 + np.arange(rows) / 10,
        "uid": [f"C{number}" for number in range(rows)],
        "id.orig_h": [f"10.0.0.{source + 1}" for source in sources],
        "id.orig_p": 20_000 + np.arange(rows),
        "id.resp_h": "10.0.1.1",
        "id.resp_p": 443,
        "proto": "tcp",
        "conn_state": "SF",
        "orig_bytes": random.normal(5000 + 1000 * (sources < 5), 700).astype(int),
        "label": np.where(sources < 5, "Malicious", "Benign"),
    }
    pl.DataFrame(columns).write_ndjson(path)


def test_detect_flags_the_flows_that_evaluate_does(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_log("old.log", 0)
    write_log("new.log", 1)
    training = "train", "old.log", "-o", "m", "--learner", "logistic@keep:fwd_payload"
    accuracies = []
    for option in [], ["--kalman"]:
        assert cli(*training, *option).status == 0
        measured = json.loads(cli("evaluate", "new.log", "--model", "m", "--json").out)
        detected = cli("detect", "new.log", "--model", "m", "--jurors", "classifiers", "--json")
        flagged = sum(json.loads(line)["flows"] for line in detected.out.splitlines())
        assert flagged == measured["classes"]["attack"]["predicted"]
        accuracies.append(measured["accuracy"])
    assert accuracies[0] < 0.85 < 0.95 < accuracies[1]
    assert "give --kalman" in cli(*training, "--kalman-row-order").err
