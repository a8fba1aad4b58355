"""A seeded, simulated airborne survey."""
