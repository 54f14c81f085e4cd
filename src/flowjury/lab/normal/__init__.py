"""Normal traffic. Each activity goes on until its time is up."""
