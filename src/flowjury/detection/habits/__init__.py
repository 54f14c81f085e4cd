"""What each host usually does: learned with a baseline, and asked about in predicates."""
