"""Traffic that the user does not want reported."""
