"""What single packets say, as hints for their flow's features.

`hints` reads the first bytes of each payload: `identify` tells the protocol, `logins` matches
refusals with `credentials`, and `dns` and `server_names` fill the `name_table`.
"""
