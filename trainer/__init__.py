"""A histogram trainer: a table in, an `Ensemble` out."""
