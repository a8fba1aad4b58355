"""The tile in 3D, and what is drawn over it."""
