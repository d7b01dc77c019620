"""Run the engine over an image, tile by tile.

The tiles depend on the image's shape alone. So one thread, many threads and a Dask cluster do the same work and give
the same labels, and memory follows the tile.
"""
