"""Decision trees as Weka grows them, and what they share."""
