"""The project folder: labels, tiles, classes and rounds, kept in SQLite."""
