"""How values read on a page."""

import datetime
import string

from flowjury.detection.juror import Value
from flowjury.detection.kinds import kind_of
from flowjury.detection.messages import feature_text
from flowjury.flows.features.catalog import FEATURES

_PERIODS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
_STAND_INS = {
    "sources": "a host",
    "targets": "a target",
    "ports": "some ports",
    "packets": "n packets",
    "bytes": "n bytes",
    "time": "some time",
    "domain": "a domain",
    "transport": "a protocol",
}

STATUSES = {
    "open": "Open",
    "confirmed": "Confirmed",
    "dismissed": "False alarm",
    "allowed": "Allowed",
    "withdrawn": "Withdrawn",
}


def kind_name(kind: str) -> str:
    return kind_of(kind).title


def moment(time: float | datetime.datetime, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    """In UTC.

    >>> moment(86400), moment(60.5, "%H:%M")
    ('1970-01-02 00:00:00', '00:01')
    """
    if not isinstance(time, datetime.datetime):
        time = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=float(time))
    return time.strftime(form)


def period(seconds: int) -> str:
    """
    >>> period(60), period(1800), period(86400)
    ('minute', '30 minutes', 'day')
    """
    unit, size = next(pair for pair in _PERIODS.items() if seconds % pair[1] == 0)
    return unit if seconds == size else f"{seconds // size} {unit}s"


def compact(count: float) -> str:
    """
    >>> compact(950), compact(12_345), compact(999_999), compact(2_500_000)
    ('950', '12.3k', '1M', '2.5M')
    """
    rounded = float(f"{count:.3g}")
    for suffix, scale in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if rounded >= scale:
            return f"{rounded / scale:g}{suffix}"
    return f"{count:.0f}"


def percent(share: float) -> str:
    """
    >>> percent(0), percent(0.004), percent(0.5), percent(0.999)
    ('0%', '<1%', '50%', '>99%')
    """
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def value_text(value: Value, feature: str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or isinstance(value, str):
        return value or "absent"
    return "0 s" if value == 0 and FEATURES[feature].unit == "s" else feature_text(feature, value)


def pattern(sentence: str) -> str:
    """A signature's sentence, with stand-ins for its fields.

    >>> pattern("{sources} sent {flows:probe} of {fwd_bytes} to {targets} in {time}.")
    'A host sent n probes of … to a target in some time.'
    """
    text = ""
    for literal, field, noun, _ in string.Formatter().parse(sentence):
        text += literal
        if field:
            text += f"n {noun}s" if noun else _STAND_INS.get(field, "…")
    return text[:1].upper() + text[1:]
