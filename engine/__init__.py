"""Everything in LOCAL Labeler that works without a screen."""
