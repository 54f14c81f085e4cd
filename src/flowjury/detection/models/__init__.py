"""The jurors that ask a model file."""
