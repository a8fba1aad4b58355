"""Point clouds in."""
