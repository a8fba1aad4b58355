"""From map positions to pixels: the camera, colours, and what is painted over the points."""
