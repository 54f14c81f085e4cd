"""Learns from the verdicts in a store."""
