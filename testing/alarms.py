"""Made-up incidents, for tests of what is done with them."""

import datetime
import time
from dataclasses import replace

from flowjury.detection.incidents.incident import Incident
from flowjury.store import incidents

ATTACKER, TARGET = "203.0.113.66", "10.9.0.2"


def alarm(number=1, **changes):
    now = datetime.datetime.fromtimestamp(int(time.time()), datetime.UTC)
    usual = Incident(
        id=f"{number:010x}",
        revision=1,
        kind="password_guessing",
        severity="medium",
        sources=(ATTACKER,),
        targets=(TARGET,),
        first_seen=now,
        last_seen=now,
        flows=9,
        jurors=("signatures",),
        reason="It guessed passwords.",
        filter="",
        direction="inbound",
        protocol="tcp",
        ports=(21,),
        open_ports=(),
        source_count=1,
        target_count=1,
        port_count=1,
        packets=90,
        bytes=9000,
        names={},
        domain=None,
        raised_by=(),
        votes=(),
        factors=(),
    )
    return replace(usual, **changes)


def stored_alarm(db, number=1, **changes):
    return incidents.save(db, alarm(number, **changes), time.time())[1]


def dismiss(db, incident_id):
    number = incidents.get(db, incident_id).number
    db.execute(
        "INSERT INTO verdicts (incident, attack, label, note, given) VALUES (?, 0, '', '', 0)",
        [number],
    )
