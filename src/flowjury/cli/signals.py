"""Ends a command on SIGTERM or SIGHUP: at once, by that signal, and with no temporary file left.

An exception would not do. Numba's and Polars' callbacks swallow one, and unwinding waits for
threads that are fitting or reading a silent pipe. Instead the exit functions are run, which remove
every `TemporaryDirectory` and close a local cluster, and then the process ends.
"""

import atexit
import contextlib
import os
import select
import signal
import socket
import threading
import time
import traceback
from collections.abc import Iterator
from types import FrameType

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_WAKE = getattr(signal, "SIGURG", None)  # it means nothing else here
# While these run, a temporary file may exist that no exit function knows of.
_UNINTERRUPTED = ("tempfile", "kernel_cache")
_RETRIES, _RETRY_SECONDS = 50, 0.02
_CLEANUP_SECONDS = 10

_cleaning = threading.Lock()


@contextlib.contextmanager
def ending_cleanly() -> Iterator[None]:
    """A command that has a shutdown of its own sets a handler for SIGTERM, which gets both."""
    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]  # nohup
    receiver, sender = socket.socketpair()
    with sender:
        sender.setblocking(False)
        threading.Thread(target=_insist, args=(receiver,), daemon=True).start()
        wakeup = signal.set_wakeup_fd(sender.fileno(), warn_on_full_buffer=False)
        before = {number: signal.signal(number, _end) for number in heeded}
        if _WAKE:
            before[_WAKE] = signal.signal(_WAKE, lambda *_: None)
        try:
            yield
        finally:
            signal.set_wakeup_fd(wakeup)
            for number, handler in before.items():
                signal.signal(number, handler)


@contextlib.contextmanager
def until_reader_leaves() -> Iterator[None]:
    """End at once, with no word, if standard output is a pipe that closes, as under `| head`."""
    try:
        yield
    except BrokenPipeError:
        atexit._run_exitfuncs()
        os._exit(0)


def _has_own_shutdown() -> bool:
    return signal.getsignal(signal.SIGTERM) not in (_end, signal.SIG_IGN, signal.SIG_DFL)


def _end(number: int, frame: FrameType | None) -> None:
    if _has_own_shutdown():
        return signal.raise_signal(signal.SIGTERM)
    modules = (each.f_globals.get("__name__", "") for each, _ in traceback.walk_stack(frame))
    if any(module.endswith(_UNINTERRUPTED) for module in modules):
        return None
    for each in _SIGNALS:
        signal.signal(each, lambda *_: None)
    with _cleaning:
        atexit._run_exitfuncs()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # a container's first process does not die of its own signal


def _see_to_interrupt(receiver: socket.socket) -> None:
    """Polars hooks SIGINT so that a wait goes on, and a library may swallow KeyboardInterrupt."""
    signal.pthread_kill(threading.main_thread().ident or 0, _WAKE or 0)
    deadline = time.monotonic() + _CLEANUP_SECONDS
    while not _has_own_shutdown():
        if not select.select([receiver], [], [], max(deadline - time.monotonic(), 0))[0]:
            atexit._run_exitfuncs()
            os._exit(128 + signal.SIGINT)
        if receiver.recv(1, socket.MSG_PEEK) != bytes([_WAKE or 0]):
            return  # the command has ended, or another signal has come
        receiver.recv(1)


def _insist(receiver: socket.socket) -> None:
    """Python runs a handler only in the main thread, which may be in a library for minutes."""
    with receiver:
        while received := receiver.recv(1):
            if received[0] == signal.SIGINT and _WAKE:
                _see_to_interrupt(receiver)
            if (number := received[0]) not in _SIGNALS or _has_own_shutdown():
                continue
            for _ in range(_RETRIES):
                time.sleep(_RETRY_SECONDS)
                if not _cleaning.locked():
                    signal.raise_signal(number)
            if _cleaning.acquire(timeout=_CLEANUP_SECONDS):
                atexit._run_exitfuncs()
            os._exit(128 + number)
