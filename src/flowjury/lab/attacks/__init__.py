"""Attacks, by stock test tools and small scripts. Each aims only at hosts of the cast."""
