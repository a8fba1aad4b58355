"""The box, rotated IoU, NMS, and fitting a box to points."""
