"""One module for each page. Each reads a `Snapshot` and returns a `Page`."""
