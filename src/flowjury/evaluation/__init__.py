"""How well a model does on labelled rows that it was not fitted to."""
