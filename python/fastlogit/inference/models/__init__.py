"""The public models and results."""
