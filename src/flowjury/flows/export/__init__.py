"""Flows as Polars frames, and as files."""
