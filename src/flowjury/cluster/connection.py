"""Connects to a cluster, and checks that it is fit for the job."""

import contextlib
import logging
import ssl
import warnings
from collections.abc import Iterator

import dask
from distributed import Client, Security
from distributed.versions import VersionMismatchWarning

from flowjury.cluster import versions
from flowjury.cluster.address import checked, is_safe
from flowjury.cluster.workers import Workers
from flowjury.core.logs import muted
from flowjury.errors import InputError

CONNECT_SECONDS = 10

_TLS_FILES = ("CA_FILE", "CLIENT__CERT", "CLIENT__KEY")


@contextlib.contextmanager
def connect(address: str, most: int | None = None) -> Iterator[Workers]:
    """The workers of the scheduler at an address or, for "local", up to `most` of our own."""
    name = f"--cluster {address}"
    with contextlib.ExitStack() as stack:
        # Tasks carry models and tables on purpose: the scheduler can then repeat them.
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
        )
        # Dask logs tracebacks for what it recovers from, and for what we report in one line.
        stack.enter_context(muted("distributed", logging.CRITICAL))
        if address == "local":
            from flowjury.cluster.local import local_cluster

            cluster = stack.enter_context(local_cluster(most))
            client = Client(cluster, set_as_default=False, direct_to_workers=True)
        else:
            client = _client(checked(address), name)
        stack.callback(client.close)
        workers = Workers(client, name)
        _check_members(client, name)
        yield workers


def _client(address: str, name: str) -> Client:
    security = Security(require_encryption=address.startswith("tls://"))
    tls = dask.config.get("distributed.comm.tls")
    if security.require_encryption and not (tls["ca-file"] and tls["client"]["cert"]):
        settings = ", ".join(f"DASK_DISTRIBUTED__COMM__TLS__{file}" for file in _TLS_FILES)
        raise InputError(name, f"TLS needs your certificates: set {settings}")
    try:
        security.get_connection_args("client")
    except OSError as error:
        raise InputError(name, f"the TLS certificates cannot be read: {error}") from error
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            return Client(
                address,
                security=security,
                timeout=CONNECT_SECONDS,
                set_as_default=False,
                direct_to_workers=False,  # only the address that was checked is ever contacted
            )
    except OSError as error:
        raise InputError(name, _why_not(error)) from error


def _why_not(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    if cause:
        return f"TLS failed: {cause}"
    return f"no scheduler answered in {CONNECT_SECONDS} s: check the address and any certificates"


def _check_members(client: Client, name: str) -> None:
    def installed() -> dict[str, str]:  # nested, so that it is sent whole and needs no flowjury
        try:
            from flowjury.cluster.versions import installed
        except ImportError:
            return {}
        return installed()

    for address in client.nthreads():
        if not is_safe(address):
            raise InputError(name, f"worker {address} is not on loopback, and so needs TLS")
    members = {"the scheduler": client.run_on_scheduler(installed)}
    answers = client.run(installed, on_error="ignore")  # a worker may leave at any time
    members |= {f"worker {address}": found for address, found in answers.items()}
    for member, found in members.items():
        if cause := versions.difference(found, versions.installed()):
            raise InputError(name, f"{member} {cause}")
