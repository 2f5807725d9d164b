"""Variances, intervals, bands and tests."""
