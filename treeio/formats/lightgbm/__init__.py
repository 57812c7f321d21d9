"""LightGBM models in their text format."""
