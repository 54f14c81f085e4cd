"""Fits a profile of normal traffic."""
