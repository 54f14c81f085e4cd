"""Runs the system's network tools."""

import os
import shutil
import subprocess

_SECONDS = 5


class CommandError(Exception):
    pass


def run(program: str, *arguments: str, script: str = "") -> str:
    """What it printed. A service's PATH may lack the folders of such tools."""
    path = shutil.which(program, path=os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin")
    if not path:
        raise CommandError(f"`{program}` is not installed")
    try:
        done = subprocess.run(
            [path, *arguments],
            input=script,
            capture_output=True,
            errors="replace",
            timeout=_SECONDS,
            env=os.environ | {"LC_ALL": "C"},
            start_new_session=True,  # Ctrl-C is for the sensor, which then finishes its step
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CommandError(f"`{program}` failed: {error}") from error
    if "Operation not permitted" in done.stderr:
        raise CommandError(f"`{program}` needs root or CAP_NET_ADMIN")
    if done.returncode:
        cause = done.stderr.strip().partition("\n")[0]
        raise CommandError(f"`{program}` failed: {cause}")
    return done.stdout
