import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from flowjury.console import server
from testing.console import TOKEN, Stage


def test_serve_prints_its_address_once_and_logs_no_token(demo_store, monkeypatch):
    monkeypatch.delenv("FLOWJURY_TOKEN", raising=False)
    command = [Path(sys.executable).with_name("flowjury"), "serve", "--store", demo_store]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--port", "0"], **pipes) as process:
        try:
            url = urlsplit(process.stdout.readline().strip())
            stage = Stage(demo_store, url.port, None)
            statuses = [stage.ask(path).status for path in ("/", f"/?{url.query}")]
        finally:
            process.send_signal(signal.SIGTERM)
        out, err = process.communicate()
    assert (url.hostname, statuses, out) == ("127.0.0.1", [401, 303], "")
    assert url.query.removeprefix("token=") not in err
    assert "Traceback" not in err


@pytest.mark.parametrize("saved", [TOKEN, f"\ufeff{TOKEN}\r\n"])
def test_a_given_token_is_used_and_not_printed(cli, demo_store, tmp_path, monkeypatch, saved):
    def prepare(store, access):
        tokens.append(access.token)
        return type("Idle", (), {"run": lambda self, sockets: None})()

    tokens = []
    monkeypatch.setattr(server, "prepare", prepare)
    (file := tmp_path / "token").write_bytes(saved.encode())
    result = cli("serve", "--store", demo_store, "--port", 0, "--token-file", file)
    assert (result.status, tokens) == (0, [TOKEN])
    assert TOKEN not in result.out + result.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--store", "absent.db"], "no such store"),
        (["--host", "printer"], "give an IP address"),
        (["--host", "192.0.2.1", "--no-token"], "is for a loopback address"),
        (["--token-file", "absent"], "No such file"),
        (["--token-file", "short"], "16 to 1,024"),
    ],
)
def test_bad_options_are_refused_in_one_line(cli, tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "short").write_text("secret")
    result = cli("serve", "--port", 0, *options)
    assert (result.status, words in result.err, result.err.count("\n")) == (2, True, 1)


def test_a_port_in_use_is_named(cli, stage):
    result = cli("serve", "--store", stage.store, "--port", stage.port)
    assert (result.status, f"port {stage.port}: address already in use" in result.err) == (2, True)
