"""An isolated testbed that makes labelled traffic.

    clients, servers ─ bridge ─ gateway ═ WAN link ═ core ─ bridge ─ sites, peers, attackers
                       (captured)         (delay, loss)

`run` starts `runner` inside its own new network, mount and process namespaces. Each host
is one more network namespace, held only by the runner's file descriptors. Nothing has a name on
the machine, so when the runner ends, for any reason, the kernel removes it all.

A `scenario` says how much of what happens, and has no place for an address. `topology` makes the
hosts from the seed, `network` links them, and `isolation` checks the links before they come up and
the capture afterwards. Each activity in `normal` and each attack in `attacks` is a function that
runs as a `task` on a thread inside its host. An attack marks its own traffic, and the marks are the
schedule. Labels are exact because an attacker does nothing else with the hosts that it attacks.
"""
