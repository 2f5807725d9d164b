"""Local fits in one variable whose polynomial is multiplied by other columns.

A target is a row ``(x, c)``, and stands for ``c' beta(x)``. The fit at a row has ``c = (1, z)``,
for that row's multipliers z, and the coefficient of one multiplier is a unit vector.
"""
