"""Regions: seeds, the judge, creeping, merging and the tree, with markers and least size."""
