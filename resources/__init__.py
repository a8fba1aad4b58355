"""Icons and the theme, found through importlib.resources."""
