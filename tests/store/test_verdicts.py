import pytest

from flowjury.detection.allow.rules import AllowRule
from flowjury.errors import InputError
from flowjury.pipeline.detector import Found
from flowjury.pipeline.recorder import Recorder
from flowjury.store import incidents, rules, suppression, verdicts
from flowjury.store.database import open_store
from testing.craft import CLIENT, SERVER
from testing.made_up import hosts, incident

STORED = {
    "a": {},
    "b": {},
    "wider": {"targets": (SERVER, "10.0.0.3")},
    "other": {"sources": ("10.0.0.9",)},
    "beacon": {"kind": "beaconing"},
}


@pytest.fixture
def db(tmp_path):
    with open_store(tmp_path / "store.db", create=True) as db:
        for name, fields in STORED.items():
            incidents.save(db, incident(name, **fields), 0)
        yield db


def having(db, status):
    return {name for name in STORED if incidents.get(db, name).status == status}


def allow_like(db, name):
    return rules.add_allow(db, rules.propose_allow(db, incidents.get(db, name)), name, 0)


@pytest.mark.parametrize(
    ("then", "now", "allowed", "status", "why"),
    [
        ({}, {"flows": 999, "ports": (22, 23)}, False, "dismissed", ""),
        ({}, {"sources": hosts(3)}, False, "open", "another source joined it"),
        ({"sources": hosts(40)}, {"sources": hosts(50)}, False, "dismissed", ""),
        ({}, {"severity": "high"}, False, "open", "its severity rose"),
        ({}, {"severity": "high"}, True, "allowed", ""),
        ({}, {"sources": hosts(3)}, True, "open", "another source joined it"),
    ],
)
def test_a_false_alarm_that_outgrows_its_verdict_opens_again(db, then, now, allowed, status, why):
    recorder = Recorder((), live=True)
    recorder.save(db, [Found(incident("a", **then), ())], 0)
    verdicts.give(db, incidents.get(db, "a"), False, 0, "ours")
    if allowed:
        allow_like(db, "a")
    recorder.save(db, [Found(incident("a", **now), ())], 1)
    stored = incidents.get(db, "a")
    lapse = why and f"It was a false alarm until {why}. The note was: ours"
    assert (stored.status, stored.lapse) == (status, lapse)
    verdicts.give(db, stored, True, 2)
    assert not incidents.get(db, "a").lapse


def test_a_verdict_can_be_changed_and_taken_back(db):
    def after(*verdict, **words):
        verdicts.give(db, incidents.get(db, "a"), *verdict, 0, **words)
        stored = incidents.get(db, "a")
        return stored.status, stored.label, stored.note

    assert after(True, note="seen", label="Data theft") == ("confirmed", "data_theft", "seen")
    assert after(True, note="again") == ("confirmed", "data_theft", "again")
    assert after(False) == ("dismissed", "data_theft", "again")
    verdicts.take_back(db, incidents.get(db, "a"))
    assert having(db, "open") == set(STORED)
    assert verdicts.judged(db) == []
    with pytest.raises(InputError, match="no verdict"):
        verdicts.take_back(db, incidents.get(db, "a"))
    assert after(True) == ("confirmed", "data_theft", "again")
    assert after(True, note="", label="") == ("confirmed", "", "")
    verdicts.take_back(db, incidents.get(db, "a"))
    assert not db.execute("SELECT * FROM verdicts").fetchall()


def test_confirming_removes_the_rules_that_fit_and_no_others(db):
    for name in "a", "other":
        verdicts.give(db, incidents.get(db, name), False, 0)
        allow_like(db, name)
    rules.add_allow(db, AllowRule(source=CLIENT), None, 0)
    assert list(rules.confirm(db, incidents.get(db, "b"), 0)) == [1, 3]
    assert (having(db, "allowed"), having(db, "open")) == ({"other"}, {"a", "wider", "beacon"})


def test_removing_a_rule_ends_only_the_false_alarms_that_came_with_it(db):
    incidents.save(db, incident("earlier"), 0)
    for name in "earlier", "a", "b":
        verdicts.give(db, incidents.get(db, name), False, 0, "ours")
    (number,) = {allow_like(db, "a"), allow_like(db, "b")}
    rules.remove_allow(db, number)
    after = [incidents.get(db, name) for name in ("earlier", "a", "b")]
    assert [stored.status for stored in after] == ["dismissed", "open", "open"]
    assert {stored.note for stored in after} == {"ours"}


@pytest.mark.parametrize(
    ("attack", "words", "cause"),
    [
        (True, {"label": "normal"}, "cannot be the name"),
        (True, {"label": 'x"\n[[signature]]'}, "letters, digits"),
        (False, {"label": "worm"}, "only a confirmed"),
        (True, {"note": "x" * 2001}, "limit is 2,000"),
    ],
)
def test_bad_verdicts(db, attack, words, cause):
    with pytest.raises(InputError, match=cause):
        verdicts.give(db, incidents.get(db, "a"), attack, 0, **words)


def test_a_rule_hides_what_fits_it_whole(db):
    number = allow_like(db, "a")
    assert having(db, "allowed") == {"a", "b"}
    assert allow_like(db, "b") == number
    assert [(rule.number, rule.origin, rule.hides) for rule in rules.list_allow(db)] == [
        (1, "a", 2)
    ]


def test_a_confirmed_incident_is_never_hidden(db):
    verdicts.give(db, incidents.get(db, "a"), True, 0)
    allow_like(db, "b")
    verdicts.give(db, incidents.get(db, "b"), True, 0)
    assert rules.list_allow(db)[0].hides == 0
    verdicts.take_back(db, incidents.get(db, "a"))
    assert having(db, "allowed") == {"a"}


def test_removing_a_rule_brings_back_what_no_other_rule_fits(db):
    editions = [rules.edition(db)]
    wide = rules.add_allow(db, AllowRule(source="10.0.0.0/29"), None, 0)
    narrow = allow_like(db, "a")
    assert having(db, "open") == {"other"}
    for number, hidden in ((wide, {"a", "b"}), (narrow, set())):
        editions.append(rules.edition(db))
        rules.remove_allow(db, number)
        assert having(db, "allowed") == hidden
    assert len(set(editions)) == 3
    with pytest.raises(InputError, match="no such rule"):
        rules.remove_allow(db, wide)


def test_an_incident_that_outgrows_its_rule_comes_back_on_review(db):
    allow_like(db, "a")
    number, _ = incidents.save(db, incident("b", targets=(SERVER, "10.0.0.3")), 0)
    suppression.review_hidden(db, [number])
    assert having(db, "allowed") == {"a"}


def test_rules_are_capped(db, monkeypatch):
    monkeypatch.setattr(rules, "MAX_RULES", 1)
    allow_like(db, "a")
    with pytest.raises(InputError, match="the limit"):
        rules.add_allow(db, AllowRule(source=CLIENT), None, 0)
    assert len(rules.allow_rules(db)) == 1
