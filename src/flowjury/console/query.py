"""The filter of the incident list, as it stands in a URL."""

import datetime
import ipaddress
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Self, cast, get_args

from flowjury.detection.juror import SEVERITIES, Severity
from flowjury.errors import InputError
from flowjury.flows.addresses import address_of, halves
from flowjury.store.incidents import Filter, Status

RANGES = {"hour": 3600, "day": 86400, "week": 7 * 86400, "month": 30 * 86400, "all": None}
EVERY_STATUS: tuple[Status, ...] = get_args(Status)
MAX_PAGE = 1_000_000


@dataclass(frozen=True)
class Query:
    """Values as they were typed. Reading a bad one raises an `InputError` that names the field."""

    range: str = "all"
    since: str = ""
    until: str = ""
    host: str = ""
    kind: str = ""
    severity: str = "medium"
    status: str = "open"
    page: str = "1"

    @classmethod
    def of(cls, given: Mapping[str, str]) -> Self:
        values = {field.name: given.get(field.name, "").strip() for field in fields(cls)}
        return cls(**{name: value for name, value in values.items() if value})

    def changed(self) -> dict[str, str]:
        """The values that a link must carry, besides the page."""
        usual = asdict(Query(page=self.page))
        return {name: value for name, value in asdict(self).items() if value != usual[name]}

    def page_number(self) -> int:
        if not (self.page.isdecimal() and len(self.page) < 10 and 1 <= int(self.page) <= MAX_PAGE):
            raise InputError("Page", f"give a number from 1 to {MAX_PAGE:,}")
        return int(self.page)

    def filter(self, latest: float) -> Filter:
        """A range runs back from `latest`, the time of the newest traffic. Exact times win."""
        _choose("Time", self.range, tuple(RANGES))
        _choose("Severity", self.severity, SEVERITIES)
        _choose("Status", self.status, (*EVERY_STATUS, "all"))
        since, until = _time("From", self.since), _time("To", self.until)
        if since is not None and until is not None and since > until:
            raise InputError("From", "it is later than To")
        if since is None and until is None and (seconds := RANGES[self.range]):
            since = latest - seconds
        statuses = EVERY_STATUS if self.status == "all" else (cast(Status, self.status),)
        host = address(self.host) if self.host else None
        severity = cast(Severity, self.severity)
        return Filter(since, until, host, self.kind or None, severity, statuses)


def address(text: str) -> str:
    """An address as the store spells it.

    >>> address(" 2001:DB8:0::1"), address("::ffff:10.0.0.1")
    ('2001:db8::1', '10.0.0.1')
    """
    try:
        return str(address_of(*halves(ipaddress.ip_address(text.strip().strip("[]")))))
    except ValueError as error:
        raise InputError("Host", f"{text[:60]} is not an IP address, such as 10.0.0.5") from error


def _choose(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(name, f"choose one of {', '.join(choices)}")


def _time(name: str, text: str) -> float | None:
    if not text:
        return None
    try:
        time = datetime.datetime.fromisoformat(text)
    except ValueError as error:
        raise InputError(name, "give a time such as 2026-03-01 14:30") from error
    return time.replace(tzinfo=time.tzinfo or datetime.UTC).timestamp()
