"""The statsmodels model classes. A constructor checks its input, and ``fit()`` computes."""
