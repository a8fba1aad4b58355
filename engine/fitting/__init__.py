"""From a click to a box: a small network that is prompted by it, and the points around."""
