"""What a protocol's folder declares: its tables, its parsers, and how their messages begin.

Code is named as "module:function", so that a declaration loads neither Numba nor Polars.
"""

import types
import zlib
from dataclasses import KW_ONLY, dataclass
from typing import Any

from flowjury.protocols.fields import Field

EITHER, CLIENT, SERVER = range(3)
TRANSPORTS = OVER_TCP, OVER_UDP, OVER_ICMP6, OVER_ARP = range(4)


@dataclass(frozen=True, eq=False)
class Protocol:
    """A table of events.

    parts: how many parts make a whole event, such as a request and a reply. Each is one bit.
    wait: seconds of the traffic's clock for which an event's first part waits for the others.
    across_flows: parts are paired by their key alone, as when a reply answers a broadcast.
    target_name: the field that holds the name by which the client calls the server.
    finish: a function from frame to frame, which derives fields of the events in packets.
    zeek, eve: the paths of Zeek's logs, and the types of EVE record, that fill the table.
    adapt: as `finish`, for the events in logs. Both get and give all the declared columns.
    """

    name: str
    meaning: str
    _: KW_ONLY
    fields: tuple[Field, ...]
    parts: int = 1
    wait: float = 30.0
    across_flows: bool = False
    target_name: str = ""
    finish: str | None = None
    zeek: tuple[str, ...] = ()
    eve: tuple[str, ...] = ()
    adapt: str | None = None

    @property
    def id(self) -> int:
        """It depends on no other protocol, so that compiled parsers outlast changes to others."""
        return zlib.crc32(self.name.encode())

    def ids(self) -> Any:
        """For kernels: `TABLE`, and each field's number under its name.

        It is a module because Numba takes a module's attributes as constants.
        """
        ids = types.ModuleType(f"{self.name}_ids")
        vars(ids).update({field.name: n for n, field in enumerate(self.fields)}, TABLE=self.id)
        return ids


@dataclass(frozen=True)
class Pattern:
    """How a direction of a stream, or a datagram, may begin. The longest match is tried first.

    start: a regular expression for up to 32 bytes, made of bytes, `.`, `[classes]` and `{n}`.
    sender: who sends this. With `EITHER`, the handshake or else the ports tell who the client is.
    ports: up to four, which settle a tie between patterns of one length.
    weak: several protocols begin so, and the other side's first bytes decide if they can.
    """

    start: bytes
    sender: int = EITHER
    _: KW_ONLY
    over: int = OVER_TCP
    ports: tuple[int, ...] = ()
    weak: bool = False
    ignore_case: bool = False


@dataclass(frozen=True, eq=False)
class Parser:
    """A module with a kernel `parse(p, state, data)`, which may write to any table.

    The module may also have `STATE`, the record type of `state`, and `python_step`.

    patterns: the one parser that has none is given the TCP streams that no other takes.
    empty_calls: also call it with no bytes: at a gap, and at the end of each direction.
    """

    module: str
    _: KW_ONLY
    patterns: tuple[Pattern, ...]
    empty_calls: bool = False
