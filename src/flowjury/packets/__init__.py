"""Bytes to packet records.

`capture` reads a stream in chunks, and three kernels work on each chunk in turn:

1. `pcap` or `pcapng` finds the frames. For a live interface, `ring` supplies chunk and frames.
2. `decode` walks each frame's link layers and tunnels down to the innermost IP or ARP header, and
   writes one `PACKET` or counts the frame under a reason.
3. `payloads` reads the first bytes of each payload for the few hints that detection uses: the
   protocol, refused logins, DNS questions and host names.

Nothing is reassembled, and checksums are ignored. Sizes come from the IP header, so a short snap
length changes no count. Every length is checked against the frame's end before use.
"""
