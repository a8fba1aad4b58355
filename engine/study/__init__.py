"""The active-learning experiment: the loop, with known boxes in place of the analyst."""
