"""Record test captures between throw-away hosts in sealed network namespaces (Linux, as root).

    python -m recordings demo                  # src/flowjury/demo.pcap.gz, in about 80 s
    python -m recordings checks -o DIR         # DIR/attacks, truth.csv, DIR/benign; 6 min
    python -m recordings checks -o DIR --only 'scan_*'

`network` builds the hosts, `servers` starts stock Debian servers on them, `scenes` holds what the
hosts do, and `demo` and `checks` cast the scenes. A missing tool is named with its apt command.
Debian starts a server when it installs it, unless /usr/sbin/policy-rc.d exits with 101.

The recorder takes no address. Its namespaces have no link to the machine's own network, which is
checked before any link comes up, and forged sources come from blocks routed to a test host. A
recording ends at a fixed number of packets or seconds. The namespaces have no names and hold their
own processes, mounts and accounts, so the kernel removes them even if the recorder is killed.

Round trips take well under a millisecond and links lose next to nothing, unlike the Internet's.
"""
