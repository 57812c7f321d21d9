"""Score 512 rows at a time, with one bit for each row: from the conditions' bitmaps to leaf numbers and margins."""
