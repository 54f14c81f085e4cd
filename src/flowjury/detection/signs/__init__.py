"""Signs: weak findings about a home host, or about its dealings with one remote party.

They are data, in the TOML files here, which `schema` explains. `juror` marks them in traffic, and
`traits` keeps the commonest. `cases` adds them up.
"""
