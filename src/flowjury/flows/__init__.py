"""Packets to flow records (`meter`), records to `features`, and those to tables (`export`).

Records travel as `batch.Flows`, a mapping from names to NumPy columns that computes a column when
it is first asked for. A log's row is one record that opens and closes at once.
"""
