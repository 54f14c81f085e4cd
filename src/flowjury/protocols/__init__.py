"""What is said in flows: packets in, tables of events out.

    packets ─► reassembly ─► streams, recognition ─► a parser ─► output ─► pairing ─► Events

A folder holds a protocol: its declarations in `__init__.py`, and a compiled parser. One kernel
takes the packets in order and calls each parser by its address. So a parser is compiled only when
its protocol appears, a stream can change protocol between two bytes, and nothing depends on where
a chunk ends. `extractor` is the way in. A parser uses `parsing`, `output` and `memo`.
"""
