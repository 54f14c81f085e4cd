import contextlib
import os
import subprocess
import sys
import time

import dask
import pytest
import trustme

from flowjury.cluster.connection import connect

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    """Dask's own scheduler and worker programs, on loopback."""

    def __init__(self, folder, stack, tls=()):
        self.folder, self._stack, self._tls = folder, stack, tls
        self.workers = []
        file = folder / "scheduler.json"
        self._shared = ["--scheduler-file", file, *LOOPBACK, *tls]
        self.scheduler = self._start("scheduler", "--port", "0")
        until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = next(w for w in file.read_text().split('"') if "://127.0.0.1:" in w)

    def add_worker(self, **environment):
        options = ["--no-nanny", "--nthreads", "1", "--memory-limit", "0"]
        self.workers.append(self._start("worker", *options, **environment))

    def _start(self, program, *options, **environment):
        command = [sys.executable, "-m", "dask", program, *self._shared, *options]
        environment |= {"LOKY_MAX_CPU_COUNT": "1", "DASK_TEMPORARY_DIRECTORY": str(self.folder)}
        log = self._stack.enter_context((self.folder / "log").open("a"))
        process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | environment)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def await_workers(self, count):
        def present():
            with connect(self.address) as workers:
                return workers.count == count

        until(present)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def certificates(folder):
    """The paths of a new authority's certificate, and of a key and certificate that it issued."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        folder / "me.pem"
    )
    return str(folder / "ca.pem"), str(folder / "me.pem")


def client_settings(authority, own):
    tls = "distributed.comm.tls"
    return dask.config.set({f"{tls}.ca-file": authority, f"{tls}.client.cert": own})


@pytest.fixture(scope="session")
def tls_cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    keys = certificates(folder)
    with contextlib.ExitStack() as stack:
        cluster = Cluster(folder, stack, ["--tls-ca-file", keys[0], "--tls-cert", keys[1]])
        cluster.keys = keys
        cluster.add_worker()
        cluster.add_worker()
        with client_settings(*keys):
            cluster.await_workers(2)
        yield cluster


@pytest.fixture
def cluster(tls_cluster):
    """A scheduler and two worker processes that speak TLS, and the settings to reach them."""
    with client_settings(*tls_cluster.keys):
        yield tls_cluster


@pytest.fixture
def kill_a_worker(cluster):
    """A function that does. The cluster has two workers again afterwards."""
    yield lambda: cluster.workers.pop(0).kill()
    cluster.await_workers(1)
    cluster.add_worker()
    cluster.await_workers(2)


@pytest.fixture
def workers(cluster):
    with connect(cluster.address) as workers:
        yield workers


@pytest.fixture
def stranger(tmp_path):
    """Client settings with a key that the cluster's authority did not issue."""
    return lambda authority: client_settings(authority, certificates(tmp_path)[1])


@pytest.fixture
def plain_cluster(tmp_path):
    """A scheduler with no TLS and no worker."""
    with contextlib.ExitStack() as stack:
        yield Cluster(tmp_path, stack)
