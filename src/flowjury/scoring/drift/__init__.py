"""Lets a profile of normal traffic follow its network."""
