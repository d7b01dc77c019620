"""Measure an image's noise."""
