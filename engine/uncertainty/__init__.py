"""Matching, merging and tile scores: NumPy arrays in, NumPy arrays out."""
