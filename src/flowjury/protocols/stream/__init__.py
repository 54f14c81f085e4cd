"""Packets to ordered bytes: reassembly, its pool of buffers, and the recognition of protocols."""
