import json

import pytest

from flowjury.detection.models.classifiers import Classifiers
from flowjury.lab.starter.fitting import features_of
from flowjury.lab.starter.recipe import VARIANTS, read_recipe
from flowjury.pipeline.jury import STARTER, Jury, starter_path
from flowjury.readers.traffic import Traffic
from flowjury.scoring.model_file import load_model, save_model
from testing.craft import SERVER, write
from testing.scenes import ATTACKS, HARMLESS, OUTSIDE, SSH_FAILURE, scan, sessions, sweep

ALONE = "--jurors", "classifiers"
TOO_SLOW_FOR_SIGNATURES = scan(range(1, 21), gap=900)


def verdicts(incidents):
    return [(i["kind"], i["severity"], i["jurors"]) for i in incidents if i["severity"] != "low"]


@pytest.mark.parametrize(
    "name",
    [
        "small scan",
        "sweep over three hours",
        "spoofed SYNs",
        "UDP from random ports",
        "ping flood",
        "one page over and over",
        "slow headers",
        "short TXT names",
        "data in pings",
    ],
)
def test_the_starter_alone_finds_an_attack(detect, name):
    kind, packets = ATTACKS[name]
    assert verdicts(detect(packets, *ALONE)) == [(kind, "medium", ["classifiers"])]


def test_it_finds_what_the_signatures_miss_and_says_why(detect):
    assert detect(TOO_SLOW_FOR_SIGNATURES, "--jurors", "signatures") == []
    (incident,) = detect(TOO_SLOW_FOR_SIGNATURES)
    assert (incident["kind"], incident["jurors"]) == ("port_scan", ["classifiers"])
    assert incident["factors"][0]["feature"].startswith(("probe", "pair_ports"))
    assert set(incident["votes"][0]["scores"]) == set(read_recipe().members)


@pytest.mark.parametrize("packets", [scan(range(1, 500)), scan(range(1, 200), gap=100)])
def test_its_agreement_is_neither_a_second_alarm_nor_a_higher_one(detect, packets):
    assert verdicts(detect(packets)) == [("port_scan", "medium", ["signatures", "classifiers"])]


def test_its_early_alarm_is_folded_under_a_signatures(detect):
    (incident,) = detect(sweep(150, gap=600))
    assert incident["jurors"][0] == "signatures"
    assert [(f["kind"], f["juror"]) for f in incident["folded"]] == [("host_sweep", "classifiers")]


def test_it_ignores_scans_of_an_exposed_host(detect):
    packets = scan(range(1, 100), src=OUTSIDE)
    assert [len(detect(packets, *ALONE, *home)) for home in ([], ["--home", SERVER])] == [1, 0]


def test_outsiders_who_guess_at_one_service_are_one_incident(detect):
    packets = [
        packet
        for n in (1, 2)
        for packet in sessions(40, 2, SSH_FAILURE, start=200 * n, src=f"203.0.113.{n}", step=0.3)
    ]
    (incident,) = detect(packets, *ALONE)
    assert (incident["kind"], incident["source_count"]) == ("password_guessing", 2)


def test_logs_get_their_own_variant(cli, tmp_path):
    header = [
        "ts",
        "id.orig_h",
        "id.orig_p",
        "id.resp_h",
        "id.resp_p",
        "proto",
        "conn_state",
        "history",
    ]
    rows = [[1.7e9 + n, "10.0.0.1", 50000, SERVER, n, "tcp", "S0", "S"] for n in range(1, 60)]
    log = tmp_path / "conn.log"
    log.write_text("".join(json.dumps(dict(zip(header, r, strict=True))) + "\n" for r in rows))
    assert json.loads(cli("detect", log, "--json", *ALONE).out)["kind"] == "port_scan"


@pytest.mark.parametrize(
    ("models", "chosen"),
    [([], 1), (["starter"], 1), (["own"], 1), (["own", "starter"], 2)],
    ids=str,
)
def test_a_model_of_ones_own_replaces_the_starter_unless_both_are_named(tmp_path, models, chosen):
    save_model(load_model(starter_path("logs")), tmp_path / "own")
    traffic = Traffic(write(tmp_path / "in.pcap", HARMLESS["traceroute"]))
    paths = [STARTER if name == "starter" else tmp_path / name for name in models]
    sitting = Jury(models=paths).detector(traffic)
    assert sum(isinstance(juror, Classifiers) for juror in sitting.jurors) == chosen
    assert ("starter-captures.model" in sitting.cards) == (models != ["own"])


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_shipped_model_is_small_and_follows_the_recipe(variant):
    manifest, recipe = load_model(starter_path(variant)).manifest, read_recipe()
    assert starter_path(variant).stat().st_size < 2_500_000
    assert [feature.name for feature in manifest.features] == features_of(recipe, variant)
    assert manifest.alarms == {k.name: k.alarm for k in recipe.kind if k.experts(variant)}
    assert manifest.threshold == recipe.threshold
