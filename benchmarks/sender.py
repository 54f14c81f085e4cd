"""Sends generated office traffic to a test link, at a steady rate."""

import ctypes
import socket
import subprocess
import sys
import time

import numpy as np

from flowjury.packets.layout import FRAME
from flowjury.packets.pcap import PcapFramer

_BURST = 256
_QDISC_BYPASS = 263, 20
_MESSAGE = np.dtype(
    {"names": ["pieces", "count"], "formats": ["u8"] * 2, "offsets": [16, 24], "itemsize": 64}
)


class Sender:
    """Each frame gets its real size back: what the capture left out is sent as zeros."""

    def __init__(self, packets: int) -> None:
        command = [sys.executable, "-m", "benchmarks.generate", "office", str(packets)]
        self._bytes = np.frombuffer(bytearray(subprocess.check_output(command)), np.uint8)
        self._zeros = np.zeros(1 << 16, np.uint8)
        frames, framer = np.empty(packets, FRAME), PcapFramer(self._bytes[:24].tobytes())
        frames = frames[: framer.split(self._bytes, framer.first_frame, frames)[0]]
        self.mean_bytes = float(frames["wire_bytes"].mean())
        self._pieces = np.empty((len(frames), 4), np.int64)  # two of struct iovec
        self._pieces[:, 0] = frames["start"].astype(np.int64) + self._bytes.ctypes.data
        self._pieces[:, 1] = frames["end"] - frames["start"]
        self._pieces[:, 2] = self._zeros.ctypes.data
        self._pieces[:, 3] = frames["wire_bytes"] - self._pieces[:, 1]

    def send(self, link: socket.socket, rate: float, seconds: float) -> tuple[int, float]:
        """Until the time or the frames are used up. Returns the frames sent, and their rate."""
        link.setsockopt(*_QDISC_BYPASS, 1)
        link.setblocking(True)
        send_many = ctypes.CDLL(None, use_errno=True).sendmmsg
        messages = np.zeros(_BURST, _MESSAGE)  # of struct mmsghdr
        messages["count"], address = 2, ctypes.c_void_p(messages.ctypes.data)
        first = self._pieces.ctypes.data + self._pieces.strides[0] * np.arange(_BURST)
        sent, start = 0, time.perf_counter()
        while (spent := time.perf_counter() - start) < seconds and sent < len(self._pieces):
            if sent / rate > spent:
                time.sleep(sent / rate - spent)
            messages["pieces"] = first + self._pieces.strides[0] * sent
            count = send_many(link.fileno(), address, min(_BURST, len(self._pieces) - sent), 0)
            if count < 0:
                raise OSError(ctypes.get_errno(), "the link takes no frames")
            sent += count
        return sent, sent / spent
