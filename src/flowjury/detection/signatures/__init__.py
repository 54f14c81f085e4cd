"""Signatures' `schema`, their `predicate` language, and a way to `generate` one."""
