"""The system's programs that a scenario needs, and the Debian packages that hold them."""

import shutil
import subprocess

from flowjury.errors import InputError
from flowjury.lab.catalog import ACTIVITIES, ATTACKS, Activity, AttackType
from flowjury.lab.scenario import Scenario
from flowjury.lab.testbed.servers import SERVERS

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
_ALWAYS = "unshare setpriv mount ip tc nft ethtool tcpdump openssl"
_PACKAGES = {
    "aiosmtpd": "python3-aiosmtpd",
    "chronyd": "chrony",
    "dig": "bind9-dnsutils",
    "dnsmasq": "dnsmasq-base",
    "dovecot": "dovecot-imapd dovecot-pop3d",
    "iodined": "iodine",
    "nft": "nftables",
    "ping": "iputils-ping",
    "ssh": "openssh-client",
    "sshd": "openssh-server",
    **dict.fromkeys(("dns2tcpc", "dns2tcpd"), "dns2tcp"),
    **dict.fromkeys(("ip", "tc"), "iproute2"),
    **dict.fromkeys(("unshare", "setpriv"), "util-linux"),
}


def _entries(scenario: Scenario) -> list[Activity | AttackType]:
    activities = (ACTIVITIES[name] for name in scenario.normal)
    return [*activities, *(ATTACKS[attack.play] for attack in scenario.attack)]


def servers_for(scenario: Scenario) -> list[str]:
    return sorted({name for entry in _entries(scenario) for name in entry.servers.split()})


def programs_for(scenario: Scenario) -> list[str]:
    needs = [entry.programs for entry in _entries(scenario)]
    needs += [SERVERS[name].programs for name in servers_for(scenario)]
    return sorted(set(" ".join([_ALWAYS, *needs]).split()))


def packages_of(programs: list[str]) -> list[str]:
    packages = (_PACKAGES.get(program, program) for program in programs)
    return sorted(set(" ".join(packages).split()))


def require(programs: list[str]) -> None:
    if missing := [program for program in programs if not shutil.which(program, path=PATH)]:
        command = f"apt-get install --no-install-recommends {' '.join(packages_of(missing))}"
        raise InputError("lab", f"needs {', '.join(missing)}: {command}")


def versions(programs: list[str]) -> dict[str, str]:
    """Each package's version, where the system has Debian's package manager."""
    query = shutil.which("dpkg-query", path=PATH)
    command = [query or "true", "-W", "-f", r"${Package}\t${Version}\n", *packages_of(programs)]
    listing = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    known = dict(line.split("\t") for line in listing.splitlines())
    return {package: known.get(package) or "unknown" for package in packages_of(programs)}
