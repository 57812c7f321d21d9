"""Frames and files to a matrix in the model's column order and category codes."""
