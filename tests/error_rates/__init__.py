"""Simulates from known models, and counts how often intervals cover and true hypotheses fall."""
