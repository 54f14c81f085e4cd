"""The flow meter: packets to flow records.

`run` is the way in. `clock` gives each packet a time that never runs backwards, `meter` keeps the
open flows in a `table`, and `counters` adds a packet to one. A flow is reported several times under
one `flow_id`:

- it *opens* one to two seconds after its first packet, when it is known whether anyone answered;
- it is *updated* while packets keep coming, at first every few seconds and then every minute;
- it *closes* after its end or a timeout. The closing record holds the flow's final figures.

All timers and evictions follow the order of records and whole seconds of the traffic's clock, so
no result depends on where a batch or a file ends. On a quiet live link the wall clock supplies
those seconds. `handshake` decides the column `verified`: whether a client proved its address.
"""
