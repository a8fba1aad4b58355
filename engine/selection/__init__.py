"""What the analyst is shown next: tiles from scores, proposals from passes."""
