"""Normal traffic. Each activity goes on until its part is over."""
