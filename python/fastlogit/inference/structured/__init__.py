"""Likelihoods with nuisance parameters or grouped rows: ordinal, conditional and fixed effects."""
