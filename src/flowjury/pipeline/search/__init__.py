"""Finds flows and events: `query` chooses records, `results` orders or counts them, and `files`
writes them. Past `query`, a record exists only in its public form, with no secret in it.
"""
