"""Packets to flow records, and flow records to features.

`metering` is the way in for captures. `clock` gives each packet a time that never runs backwards,
`meter` keeps the open flows, and `accounting` adds a packet to one. The meter reports a flow
several times under one `flow_id`:

- it *opens* one to two seconds after its first packet, when it is known whether anyone answered;
- it is *updated* while packets keep coming, at first every few seconds and then every minute;
- it *closes* after its end or a timeout. The closing record holds the flow's final figures.

A log's row is one record that opens and closes at once. Records travel as `batch.Flows`, a
mapping from names to NumPy columns that computes a column when it is first asked for.

Every feature is declared once: `basic` and `packet` ones in `statistics` and `roles`, and
`context` ones in `windows`. `features` lists them all. `context.Context` keeps what each host, pair
and service did lately, and adds that to each batch. `frames` and `output` make tables and files.

All timers and evictions follow the order of records and whole seconds of the traffic's clock, so
no result depends on where a batch or a file ends. On a quiet live link the wall clock supplies
those seconds. `handshake` decides the column `verified`: whether a client proved its address.
"""
