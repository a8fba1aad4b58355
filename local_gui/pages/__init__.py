"""What fills the middle of the window when no tile does."""
