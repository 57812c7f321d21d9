"""An `Ensemble` and a matrix in, scores or attributions out. Nothing here knows a file format."""
