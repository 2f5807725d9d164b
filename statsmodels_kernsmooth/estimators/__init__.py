"""Density and local polynomial estimators on float64 arrays."""
