"""Captures, flow `logs` and public `datasets`, recognised by content.

There are two ways in:

- `traffic.Traffic` streams captures or logs as batches of flows with context, in bounded memory.
- `load.read_table` puts anything in memory as a `Table`, with labels at three levels.

`source` opens an input and keeps its first 64 KB, from which `formats` tells what it is, and
`inputs` sorts a set of them. Captures need no Polars, so nothing that `traffic` imports at the top
may import it.
"""
