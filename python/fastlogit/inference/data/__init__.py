"""The rows of a model, and the labels of its results."""
