"""What single packets say, as hints for their flow's features.

`hints` reads the first bytes of each payload: `identify` tells the protocol, `logins` matches
refusals with `credentials`, `dns` fills the `name_memory`, and `heads` and `quic_names` find
the `server_names`. The text of names is in `name_table`s.
"""
