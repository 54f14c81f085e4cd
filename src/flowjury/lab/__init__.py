"""A sealed testbed that makes labelled traffic.

    clients, servers ─ bridge ─ gateway ═ wire ═ core ─ bridge ─ sites, peers, attackers
                       (captured)         (delay, loss)

`run` starts `stage` inside its own new network, mount and process namespaces. Each host
is one more network namespace, held only by the stage's file descriptors. Nothing has a name on
the machine, so when the stage ends, for any reason, the kernel removes it all.

A `scenario` says how much of what happens, and has no place for an address. `cast` draws the
hosts from the seed, `network` links them, and `seal` checks the links before they come up and the
capture afterwards. Each activity in `normal` and each play in `attacks` is a function that acts
out one `part` on a thread inside its host. A play marks its own traffic, and the marks are the
schedule. Labels are exact because an attacker does nothing else with the hosts that it attacks.
"""
