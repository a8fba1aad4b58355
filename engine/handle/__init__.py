"""The parts of `Labeler`, each on the one before."""
