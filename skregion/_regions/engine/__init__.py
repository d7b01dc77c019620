"""Creep-and-merge on one tile: arrays in, arrays out."""
