"""Attacks, by stock test tools and small scripts. Each aims only at the lab's own hosts."""
