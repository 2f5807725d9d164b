"""Local likelihood: a regression through one of statsmodels' families and links."""
