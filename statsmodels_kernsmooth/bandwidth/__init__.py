"""Bandwidth selectors: one small function each, on one shared search."""
