"""What every other part builds on: Numba's options, array types, the checked image, the grid and the graph."""
