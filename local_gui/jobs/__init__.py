"""Long work that the window starts: rounds, imports and exports."""
