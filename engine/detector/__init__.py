"""The anchor-based detector. No other package imports torch."""
