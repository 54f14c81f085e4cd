"""MQTT's control packets, in versions 3.1, 3.1.1 and 5."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, u8
from flowjury.packets.payload.credentials import fold
from flowjury.protocols.memo import digest
from flowjury.protocols.mqtt import MQTT, SAMPLE_SECONDS, SAMPLE_SIZE
from flowjury.protocols.output import WHOLE, begin, put_number, put_text
from flowjury.protocols.parsing import SPACE, find, lacks, reject, wait, which, words

F = MQTT.ids()
STATE = np.dtype(
    [
        ("until", "f8"),  # the end of the sample
        ("count", "i8"),
        ("sampled", "i8", (SAMPLE_SIZE,)),
        ("has_properties", "?"),
        ("known", "?"),
    ],
    align=True,
)

_REQUEST, _REPLY = 1, 2
_CONNECT, _CONNACK, _PUBLISH, _PUBREL, _SUBSCRIBE, _UNSUBSCRIBE = 1, 2, 3, 6, 8, 10
_NAMES = words(b"MQTT", b"MQIsdp")
_HAS_USER, _HAS_WILL, _QOS, _BRIDGE = 0x80, 0x04, 0x06, 0x80
_MAX_CONNECT, _MAX_OTHER = 1 << 16, 1024  # the bytes that are read
_MISSING = 1 << 30  # as the end of a value
_LONGEST_PASSWORD, _HASH_MASK = 64, 0xFFFF
_SLASH = ord("/")


@kernel
def _sized(data: np.ndarray, at: int) -> tuple[int, int]:
    """The bounds of what follows a variable byte integer, and has that length."""
    size = 0
    for place in range(min(len(data) - at, 4)):
        size |= (u8(data, at + place) & 0x7F) << 7 * place
        if u8(data, at + place) < 0x80:
            return at + place + 1, at + place + 1 + size
    return _MISSING, _MISSING


@kernel
def _string(data: np.ndarray, at: int) -> tuple[int, int]:
    return (at + 2, at + 2 + be16(data, at)) if at + 2 <= len(data) else (_MISSING, _MISSING)


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    kind, flags = u8(data, 0) >> 4, u8(data, 0) & 7
    start, end = _sized(data, 1)
    if end == _MISSING:
        return wait(p, len(data) + 1) if len(data) < 5 else reject(p)
    usual_flags = 2 if kind in (_PUBREL, _SUBSCRIBE, _UNSUBSCRIBE) else 0
    if not kind or (flags & _QOS == _QOS if kind == _PUBLISH else flags != usual_flags):
        return reject(p)
    if kind > _PUBLISH:
        # After a gap, only pings and acknowledgements are short enough to be believed.
        return end if state.known and (end <= 4 or not p.resumed) else reject(p)
    most = min(end, _MAX_CONNECT if kind == _CONNECT else _MAX_OTHER)
    if lacks(p, data, most):
        return 0
    body = data[start:most]
    if kind == _CONNECT:
        is_sound = _connect(p, state, body)
    elif kind == _PUBLISH:
        is_sound = _publish(p, state, body, end - start, flags & _QOS != 0)
    else:
        is_sound = len(body) >= 2 and u8(body, 0) <= 1 and not p.from_client
        is_sound &= end - start in (2, _sized(body, 2)[1])
        if is_sound:
            row = begin(p, F.TABLE, _REPLY, 0)
            put_number(p, row, F.command, _CONNECT)
            put_number(p, row, F.return_code, u8(body, 1))
    state.known |= is_sound
    return end if is_sound else reject(p)


@kernel
def _connect(p: Record, state: Record, body: np.ndarray) -> bool:
    start, at = _string(body, 0)
    if at + 2 > len(body) or which(body[start:at], _NAMES) < 0:
        return False
    state.has_properties, flags = u8(body, at) & ~_BRIDGE >= 5, u8(body, at + 1)
    row = begin(p, F.TABLE, _REQUEST, 0)
    put_number(p, row, F.command, _CONNECT)
    start, at = _string(body, _after_properties(state, body, at + 4))
    if at <= len(body):
        put_text(p, row, F.client_id, body[start:at])
    if flags & _HAS_WILL:  # its topic and its message
        at = _string(body, _string(body, _after_properties(state, body, at))[1])[1]
    start, at = _string(body, at)
    if flags & _HAS_USER and at <= len(body):
        put_text(p, row, F.user, body[start:at])
        # A longer one is a signed token, which a device makes anew for each try.
        end = len(body) if len(body) - at <= _LONGEST_PASSWORD else at
        put_number(p, row, F.credentials, fold(body, start, end, 1) & _HASH_MASK)
    return True


@kernel(inline=True)
def _after_properties(state: Record, body: np.ndarray, at: int) -> int:
    return _sized(body, at)[1] if state.has_properties else at


@kernel
def _publish(p: Record, state: Record, body: np.ndarray, size: int, has_id: bool) -> bool:
    start, end = _string(body, 0)
    topic = body[start:end]
    if end > size:
        return False
    if p.resumed or not state.known:
        for at in range(len(topic)):
            if u8(topic, at) < SPACE:
                return False
        if not len(topic) or (not state.known and find(topic, _SLASH, 0) == len(topic)):
            return False
    size -= _after_properties(state, body, end + 2 if has_id else end)
    if _is_sampled(p, state, topic, size):
        row = begin(p, F.TABLE, WHOLE, 0)
        put_number(p, row, F.command, _PUBLISH)
        put_number(p, row, F.from_client, p.from_client)
        put_text(p, row, F.topic, topic)
        if size >= 0:
            put_number(p, row, F.payload_len, size)
    return True


@kernel
def _is_sampled(p: Record, state: Record, topic: np.ndarray, size: int) -> bool:
    """Sizes count as alike within a factor of 16, so a small message hides no large one."""
    if p.clock >= state.until:
        state.until, state.count = p.clock + SAMPLE_SECONDS, 0
    order = 2
    while size >> 4 * order > 0:
        order += 1
    key = digest(p, order << 1 | p.from_client, topic)
    for number in range(state.count):
        if state.sampled[number] == key:
            return False
    if state.count == SAMPLE_SIZE:
        return False
    state.sampled[state.count] = key
    state.count += 1
    return True
