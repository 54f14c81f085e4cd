"""Speed, memory and detection figures. Run one as `python -m benchmarks.NAME`."""
