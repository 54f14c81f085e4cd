"""UNSW-NB15: the training and test partitions, and the raw files of 49 columns.

Columns take the partitions' names.
"""

import re
from collections.abc import Sequence

import polars as pl

from flowjury.readers.datasets.labels import grouped
from flowjury.readers.datasets.schema import Family

_RAW = """
    srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload dload
    spkts dpkts swin dwin stcpb dtcpb smean|smeansz dmean|dmeansz trans_depth
    response_body_len|res_bdy_len sjit djit stime ltime sinpkt|sintpkt dinpkt|dintpkt tcprtt synack
    ackdat is_sm_ips_ports ct_state_ttl ct_flw_http_mthd is_ftp_login ct_ftp_cmd ct_srv_src
    ct_srv_dst ct_dst_ltm ct_src_ltm ct_src_dport_ltm ct_dst_sport_ltm ct_dst_src_ltm attack_cat
    label
""".split()  # noqa: SIM905
_CATEGORIES = "Analysis Backdoor DoS Exploits Fuzzers Generic Reconnaissance Shellcode Worms"

NAMER = grouped({name: name for name in _CATEGORIES.split()}, {"Backdoors": "Backdoor"})


def _headerless(row: Sequence[str]) -> Sequence[str] | None:
    if len(row) == len(_RAW) and re.fullmatch(r"\d+(\.\d+){3}", row[0]):
        return [column.split("|")[0] for column in _RAW]
    return None


def _tidy(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    text = {column for column, kind in frame.schema.items() if kind == pl.String}
    return frame.with_columns(
        pl.col(text & {"proto", "service"}).str.to_lowercase(),
        pl.col(text & {"state"}).str.to_uppercase().replace("NO", "no"),
    )


UNSW = Family(
    "unsw",
    "UNSW-NB15",
    columns=[*_RAW, "id", "rate"],
    marks=["sbytes", "sttl", "ct_srv_src"],
    text=["srcip", "dstip", "proto", "state", "service", "attack_cat", "label"],
    never_features=["id", "srcip", "sport", "dstip", "stime", "ltime"],
    labels=["attack_cat", "label"],
    namer=NAMER,
    source="srcip",
    start="stime",
    headerless=_headerless,
    tidy=_tidy,
)
