"""X, y, weights and offsets, from the forms that users hold to arrays that the core reads."""
