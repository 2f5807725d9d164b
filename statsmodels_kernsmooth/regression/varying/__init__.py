"""Smooths with ``by``: coefficients that vary along a variable, and a curve for each level."""
