"""The store: one SQLite file that the sensor, the command line and the console share.

`database` opens it and holds its version; `schema.sql` describes every table. The other modules
are plain functions over a connection, one module for each subject. None of them commits: the caller
wraps what belongs together in `database.transaction`, so that a sensor's incidents, its place in a
log and the alerts that it owes are saved together or not at all.

Times in the tables are seconds since 1970. Those of traffic follow the traffic's clock, and the
rest follow the machine's.
"""
