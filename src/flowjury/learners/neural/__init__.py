"""Neural networks, and the search for their architecture."""
