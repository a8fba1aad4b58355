"""Boxes in and out."""
