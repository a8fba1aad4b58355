"""The window itself, put together from the other packages."""
