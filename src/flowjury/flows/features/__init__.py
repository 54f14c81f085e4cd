"""Flow records to features.

Every feature is declared once: `basic` and `packet` ones in `statistics` and `flags`, and `context`
ones in `windows`. `catalog` lists them all. `context.Context` keeps what each host, pair and
service did lately, and adds that to each batch.
"""
