"""KDD Cup 1999 and NSL-KDD, which has the same 41 features and adds a difficulty score.

The categories are those of the 1999 contest's scoring, which counts httptunnel as U2R, and worm
and the two SNMP attacks as R2L.
"""

from collections.abc import Sequence

import polars as pl

from flowjury.readers.datasets.labels import grouped
from flowjury.readers.datasets.schema import Family

FEATURES = """
    duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
    num_failed_logins logged_in num_compromised root_shell su_attempted num_root num_file_creations
    num_shells num_access_files num_outbound_cmds is_host_login is_guest_login count srv_count
    serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate diff_srv_rate
    srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate
    dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
    dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate
""".split()  # noqa: SIM905

_CATEGORIES = {
    "DoS": "apache2, back, land, mailbomb, neptune, pod, processtable, smurf, teardrop, udpstorm",
    "Probe": "ipsweep, mscan, nmap, portsweep, saint, satan",
    "R2L": "ftp_write, guess_passwd, imap, multihop, named, phf, sendmail, snmpgetattack, "
    "snmpguess, spy, warezclient, warezmaster, worm, xlock, xsnoop",
    "U2R": "buffer_overflow, httptunnel, loadmodule, perl, ps, rootkit, sqlattack, xterm",
}
_CAPITALISED_SERVICES = {"irc": "IRC", "x11": "X11", "z39_50": "Z39_50"}


def _headerless(row: Sequence[str]) -> Sequence[str] | None:
    if len(FEATURES) <= len(row) <= len(FEATURES) + 2 and row[1].lower() in ("tcp", "udp", "icmp"):
        return [*FEATURES, "label", "difficulty"][: len(row)]
    return None


def _tidy(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    cased = {
        "protocol_type": pl.col("protocol_type").str.to_lowercase(),
        "service": pl.col("service").str.to_lowercase().replace(_CAPITALISED_SERVICES),
        "flag": pl.col("flag").str.to_uppercase(),
    }
    return frame.with_columns(e for c, e in cased.items() if frame.schema.get(c) == pl.String)


KDD = Family(
    "kdd",
    "KDD99 or NSL-KDD",
    columns=[
        *FEATURES,
        "label|class|labels|attack|attack_type|outcome|target|xAttack",
        "difficulty|difficulty_level|level|last_flag|score",
    ],
    marks=["src_bytes", "srv_count", "dst_host_srv_count"],
    text=["protocol_type", "service", "flag", "label"],
    never_features=["difficulty"],
    labels=["label"],
    namer=grouped(_CATEGORIES),
    headerless=_headerless,
    tidy=_tidy,
)
