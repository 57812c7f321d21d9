"""Save a model with proof, and compare two models on rows built from their own splits."""
