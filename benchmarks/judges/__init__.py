"""The fixed weights against the papers' ensemble, as the judge of a case."""
