"""Local quantile regression."""
