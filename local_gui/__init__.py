"""The window. It shows and edits, and holds no algorithm and no SQL."""
