"""What all parts of the window share: actions, the theme and small widgets."""
