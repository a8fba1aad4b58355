"""Coordinate systems, terrain, tiling and the point store."""
