"""The University of Queensland's NetFlow data sets (NF-v1 to NF-v3), in nProbe's field names."""

from flowjury.readers.datasets import cic, unsw
from flowjury.readers.datasets.labels import Meaning
from flowjury.readers.datasets.schema import Family
from flowjury.readers.text.blocks import key

_IDENTIFIERS = """
    IPV4_SRC_ADDR IPV4_DST_ADDR L4_SRC_PORT DNS_QUERY_ID FLOW_START_MILLISECONDS
    FLOW_END_MILLISECONDS Dataset
""".split()  # noqa: SIM905
_MEASURES = """
    L4_DST_PORT PROTOCOL L7_PROTO IN_BYTES IN_PKTS OUT_BYTES OUT_PKTS TCP_FLAGS CLIENT_TCP_FLAGS
    SERVER_TCP_FLAGS FLOW_DURATION_MILLISECONDS DURATION_IN DURATION_OUT MIN_TTL MAX_TTL
    LONGEST_FLOW_PKT SHORTEST_FLOW_PKT MIN_IP_PKT_LEN MAX_IP_PKT_LEN SRC_TO_DST_SECOND_BYTES
    DST_TO_SRC_SECOND_BYTES RETRANSMITTED_IN_BYTES RETRANSMITTED_IN_PKTS RETRANSMITTED_OUT_BYTES
    RETRANSMITTED_OUT_PKTS SRC_TO_DST_AVG_THROUGHPUT DST_TO_SRC_AVG_THROUGHPUT
    NUM_PKTS_UP_TO_128_BYTES NUM_PKTS_128_TO_256_BYTES NUM_PKTS_256_TO_512_BYTES
    NUM_PKTS_512_TO_1024_BYTES NUM_PKTS_1024_TO_1514_BYTES TCP_WIN_MAX_IN TCP_WIN_MAX_OUT ICMP_TYPE
    ICMP_IPV4_TYPE DNS_QUERY_TYPE DNS_TTL_ANSWER FTP_COMMAND_RET_CODE
""".split()  # noqa: SIM905


def _meaning(label: str) -> Meaning:
    """The sets keep their sources' labels. DoS and DDoS are apart in all but CIC's."""
    if key(label) == "ddos":
        return "DDoS", "DDoS"
    return unsw.NAMER(label) if key(label) in ("dos", "backdoors") else cic.meaning(label)


NETFLOW = Family(
    "nf",
    "NetFlow NF",
    columns=[*_IDENTIFIERS, *_MEASURES, "Label", "Attack"],
    marks=["IN_BYTES", "OUT_PKTS", "FLOW_DURATION_MILLISECONDS"],
    text=["IPV4_SRC_ADDR", "IPV4_DST_ADDR", "Dataset", "Label", "Attack"],
    never_features=_IDENTIFIERS,
    labels=["Attack", "Label"],
    namer=_meaning,
    source="IPV4_SRC_ADDR",
    start="FLOW_START_MILLISECONDS",
    tick=1_000_000,
)
