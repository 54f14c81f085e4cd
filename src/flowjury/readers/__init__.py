"""Captures, flow logs and public tables, recognised by content.

There are two ways in:

- `traffic.Traffic` streams captures or logs as batches of flows with context, in bounded memory.
- `load.read_table` puts anything in memory as a `table.Table`, with labels at three levels.

`source` opens an input and keeps its first 64 KB, from which `formats` tells what it is, and
`inputs` sorts a set of them. Text comes in blocks of whole lines (`text`), is split into cells
(`delimited`, `jsonlines`) and only then read as numbers, times and addresses (`values`, `times`,
`addresses`), so that a cell which cannot be read is named with its line. Every such check reports
to `bad_lines`, which refuses a table and skips the line in a log.

A log format (`zeek`, `eve`, `argus`, `nfdump`) is a `log.Format`, listed in `formats.LOG_FORMATS`.
It turns cells into the frames that `log` describes. `logs` takes them from there: `packing` checks
them, `ordering` sorts them by start, `dedupe` drops those that two logs share, `naming` adds the
targets' names, `pairing` joins NetFlow's two directions, and `states` judges how far each got.

A table family (`kdd`, `unsw`, `cic`, `netflow`, `flowfiles`) is a `family.Family`: its columns'
spellings, what is never a feature, and its labels. `tables` applies it, whether the file is CSV,
`arff` or `parquet`.

Captures need no Polars, so nothing that `traffic` imports at the top may import it.
"""
