"""Bytes to `Ensemble` and back, with a module or a package for each format."""
