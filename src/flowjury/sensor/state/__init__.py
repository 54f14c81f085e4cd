"""What a sensor keeps, so that it survives a restart or a store that cannot be written."""
