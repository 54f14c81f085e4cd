"""Bytes to packet records.

`capture` reads a stream in chunks, and `merge` joins captures that cover the same time. Kernels
work on each chunk in turn:

1. `pcap` or `pcapng` finds the frames. For a live interface, `af_packet` supplies them.
2. `strays` mends wrong times, `headers` decodes each frame, and `dedupe` drops copies.
3. `payload` adds the hints that flow features use.

Checksums are ignored. Sizes come from the IP header, so a short snap length changes no count.
Every length is checked against the frame's end before use.
"""
