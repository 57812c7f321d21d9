"""The distinct questions that the splits of a model ask, and their answers for a block of rows as bitmaps."""
