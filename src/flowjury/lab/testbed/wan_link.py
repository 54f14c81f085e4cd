"""The link between the two networks, with the Internet's delays and losses.

It runs in user space, since many kernels lack netem.
"""

import fcntl
import heapq
import os
import random
import select
import socket
import struct
import time
import zlib

LOSS = 0.002
_SET_INTERFACE, _TUN_WITHOUT_HEADER = 0x400454CA, 0x1001


def open_end() -> int:
    """Make the link `wan` in this thread's namespace."""
    end = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(end, _SET_INTERFACE, struct.pack("16sH22x", b"wan", _TUN_WITHOUT_HEADER))
    return end


def _delay(packed: bytes) -> float:
    return 0.002 * 50 ** (zlib.crc32(packed) / 2**32)


def round_trip(address: str) -> float:
    """Seconds to an outside address and back: from 4 to 200 ms, and fixed for the address."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    return 2 * _delay(socket.inet_pton(family, address))


def _far_address(packet: bytes, outbound: bool) -> bytes:
    start, size = (12, 4) if packet[0] >> 4 == 4 else (8, 16)
    return packet[start + size if outbound else start :][:size]


def carry(inner: int, outer: int, seed: int) -> None:
    """Pass packets between the two ends for ever."""
    os.setsid()  # Linux shares the processor out by session, and the servers would starve this
    losses = random.Random(seed)
    waiting: list[tuple[float, int, bytes]] = []
    while True:
        patience = max(waiting[0][0] - time.monotonic(), 0.001) if waiting else None
        for end in select.select([inner, outer], [], [], patience)[0]:
            packet = os.read(end, 2048)
            if losses.random() >= LOSS:
                due = time.monotonic() + _delay(_far_address(packet, end == inner))
                heapq.heappush(waiting, (due, outer if end == inner else inner, packet))
        while waiting and waiting[0][0] <= time.monotonic():
            os.write(*heapq.heappop(waiting)[1:])
