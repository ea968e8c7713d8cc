"""Standard errors, tests and diagnostics, under statsmodels' names."""
