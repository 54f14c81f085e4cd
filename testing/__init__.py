"""What tests, tools and benchmarks share: made-up traffic, test hosts and oracles."""
