"""From flows with context to incidents.

Each `juror` marks records. A record is a *member* if it could be part of an attack, such as any
failed connection, and a *trigger* if its context shows that it is. `signatures` mark by the
predicates in `rules/*.toml`, and `models` mark what a model file flags.
`incidents` groups the marks.

`home_net` tells inside from outside, `allow` holds the user's exceptions, and `kinds` says what is
known of each kind. Nothing here reads traffic or writes results.
"""
