"""What the window knows: the open project and tile, running jobs, and preferences."""
