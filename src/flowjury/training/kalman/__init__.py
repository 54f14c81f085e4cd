"""Tunes the Kalman filter of the automl-kalman paper."""
