"""Maxima of the likelihood: plain, penalised and profiled."""
