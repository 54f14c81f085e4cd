"""Text to typed columns.

Text comes in `blocks` of whole lines, is split into cells (`delimited`, `jsonlines`) and only then
read as `values`, `times` and `addresses`, so that a cell which cannot be read is named with its
line. Every such check reports to `bad_lines`, which refuses a table and skips the line in a log.
"""
