"""Robust covariances, and the Wald statistics that a covariance gives."""
