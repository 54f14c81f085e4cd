"""From flows with context to incidents.

Each juror marks records in a `ballot.Ballot`. A record is a *member* if it could be part of an
attack, such as any failed connection, and a *trigger* if its context shows that it is.
`signatures` mark by the predicates in `rules/*.toml`; `classifiers` mark what a model flags.

`ledger` reads the ballots record by record. A trigger opens or extends an incident and draws in
the members of the same *scope* from shortly before and after it, so the count of a scan's ports
includes those probed before any threshold was passed. Where two kinds claim a flow, the more
specific owns it.

`correlate` folds findings that tell of the same thing, and drops none.
 `findings` words each incident, `severity` grades it,
`home` tells inside from outside, and `allow` holds the user's exceptions. Nothing here reads
traffic or writes results.
"""
