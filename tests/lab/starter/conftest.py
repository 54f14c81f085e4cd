import pytest

from testing.craft import CLIENT, SERVER, icmp, session, udp, write
from testing.scenes import HARMLESS, scan, syn_flood

SCANNER, VICTIM = "10.7.7.7", "10.0.0.99"
SCHEDULE = f"src,dst,port,label\n{SCANNER},{VICTIM},,port_scan\n,{SERVER},7777,syn_flood\n"


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """What a very small lab might have left."""
    folder = tmp_path_factory.mktemp("lab")
    refused = udp(CLIENT, 40000, SERVER, 69, b"ask")
    packets = [
        *scan(range(1, 300), src=SCANNER, dst=VICTIM),
        *syn_flood(600),
        *HARMLESS["a health check"][:300],
        *HARMLESS["a content network"],
        *session(0, 41000, 8443, [b"ask", b"a longer reply"]),
        (9, refused),
        (9.1, icmp(SERVER, CLIENT, 3, refused, code=3)),
    ]
    write(folder / "capture.pcap", packets)
    (folder / "schedule.csv").write_text(SCHEDULE)
    return folder
