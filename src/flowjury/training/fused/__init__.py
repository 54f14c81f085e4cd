"""Weighs the classifiers and the profile of a `fused` learner."""
