"""The scikit-learn classes, paths and cross-validation."""
