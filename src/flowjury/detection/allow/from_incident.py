"""How far an incident reaches, and the allow rules that cover all of it.

An incident's lists are capped. Nothing is known of the hosts and ports that a list leaves out, so a
rule never names a part of such a list, and never counts as covering it.
"""

import functools
import ipaddress
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from flowjury.detection.allow.rules import AllowRule
from flowjury.detection.incidents.incident import Incident
from flowjury.detection.incidents.records import LISTED
from flowjury.detection.incidents.severity import SUCCESS
from flowjury.detection.kinds import kind_of
from flowjury.errors import InputError

_FEW = 8  # with more targets or ports than this, the next run would pick others
_HOST_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)+[a-z0-9_-]{1,63}")

_address = functools.lru_cache(1 << 16)(ipaddress.ip_address)


class Extent(NamedTuple):
    """These fields of an `Incident`."""

    kind: str
    sources: Sequence[str]
    source_count: int
    targets: Sequence[str]
    target_count: int
    protocol: str | None
    ports: Sequence[int]
    port_count: int
    names: Mapping[str, str]
    domain: str | None
    raised_by: Sequence[str]

    @classmethod
    def of(cls, incident: Incident) -> Self:
        return cls(*(getattr(incident, name) for name in cls._fields))

    @property
    def all_sources(self) -> Sequence[str]:
        return _whole(self.sources, self.source_count)

    @property
    def all_targets(self) -> Sequence[str]:
        return _whole(self.targets, self.target_count)

    @property
    def all_ports(self) -> Sequence[int]:
        return _whole(self.ports, self.port_count) if self.protocol in ("tcp", "udp") else ()

    @property
    def all_names(self) -> Sequence[str]:
        """A tunnel's domain, or else the names of its targets if each has one."""
        if kind_of(self.kind).by_domain and self.domain:
            return [self.domain]
        named = self.all_targets and len(self.names) == len(self.targets)
        return sorted(set(self.names.values())) if named else ()


def _whole(listed: Sequence[Any], count: int) -> Sequence[Any]:
    """The list, or nothing if it may be cut short. A folded incident's count is a lower bound."""
    return listed if count <= len(listed) < LISTED else ()


def covers(rule: AllowRule, extent: Extent) -> bool:
    """Whether every flow of the incident fits the rule."""
    if rule.kind and extent.kind not in rule.kind:
        return False
    sources, targets = extent.all_sources, extent.all_targets
    names_all = all(rule.names_source(_address(source)) for source in extent.sources)
    if SUCCESS in extent.raised_by and not names_all:
        return False
    return (
        _inside(sources, rule.source)
        and _inside(targets, rule.target)
        and (_inside(sources, rule.address) or _inside(targets, rule.address))
        and (not rule.port or (bool(extent.all_ports) and set(extent.ports) <= set(rule.port)))
        and (not rule.name or _under(extent.all_names, rule.name))
    )


def _inside(hosts: Sequence[str], networks: Sequence[Any]) -> bool:
    if not networks:
        return True
    return bool(hosts) and all(any(_address(h) in network for network in networks) for h in hosts)


def _under(names: Sequence[str], domains: Sequence[str]) -> bool:
    endings = tuple(f".{domain}" for domain in domains)
    return bool(names) and all(f".{name}".endswith(endings) for name in names)


def narrow_rule(incident: Incident) -> AllowRule:
    """Its kind and sources, and its targets and ports if they are few.

    A name stands in for targets that have only that name, since it has moved and will again.
    """
    extent = Extent.of(incident)
    sources, targets, names = extent.all_sources, extent.all_targets, extent.all_names
    tunnel = kind_of(incident.kind).by_domain and incident.domain
    one_name = len(names) == 1 and _HOST_NAME.fullmatch(names[0])
    by_name = one_name and (tunnel or (sources and len(targets) > 1))
    few_targets = len(targets) <= _FEW and (tunnel or not by_name)
    fields = {
        "source": sources,
        "target": targets if few_targets else (),
        "port": extent.all_ports if len(extent.ports) <= _FEW else (),
        "name": names if by_name else (),
    }
    if not sources and not ((fields["target"] and fields["port"]) or by_name):
        cause = "has too many sources, and no one service as its target, for a narrow rule"
        raise InputError(incident.id, f"{cause}; write one in a file for --allow")
    given = {field: list(values) for field, values in fields.items() if values}
    return AllowRule.model_validate({"kind": incident.kind, **given})
