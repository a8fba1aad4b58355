"""The panels beside the view."""
