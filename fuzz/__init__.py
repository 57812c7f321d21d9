"""Damage model files, and check that the outcome is a usable model or a `TreeioError`. Not part of the package."""
