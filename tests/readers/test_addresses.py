import ipaddress

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from flowjury.flows.addresses import halves
from flowjury.readers.text.addresses import parse_addresses


def parsed(texts):
    high, low, valid = parse_addresses(pl.Series(texts, dtype=pl.String))
    return [(h, lo) if ok else None for h, lo, ok in zip(high, low, valid, strict=True)]


@settings(derandomize=True, deadline=None)
@given(st.ip_addresses())
def test_agrees_with_the_standard_library(address):
    assert parsed([str(address), f" {address.exploded.upper()} "]) == [halves(address)] * 2


def test_short_and_mixed_forms():
    texts = ["::", "1::", "::ffff:1.2.3.4", "64:ff9b::192.0.2.33", "1:2:3:4:5:6:7.8.9.10"]
    assert parsed(texts) == [halves(ipaddress.ip_address(text)) for text in texts]


def test_what_is_no_address():
    texts = [None, "", "1.2.3", "1.2.3.4.5", "1..2.3", "256.0.0.1", "1.2.3.4:80", ":::", "1::2::3"]
    texts += ["12345::", "1:2:3:4:5:6:7", "1:2:3:4:5:6:7:8:9", "00:11:22:33:44:55", "::g", "é\n"]
    texts += ["1.2.3.4::", ":1::", "::1:"]
    assert parsed(texts) == [None] * len(texts)
