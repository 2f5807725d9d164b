"""Regression discontinuity and kink designs."""
