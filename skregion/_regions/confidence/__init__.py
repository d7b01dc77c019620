"""How sure the borders are: each pixel's side, and so each region's size."""
