"""
Objects of many kinds
=====================

One call of :func:`skregion.segment_objects`, with no setting, on each of twelve specimens. The first eight are
simulated, with seeds that no fit saw, and the last four are real. They were picked to show what works, but for the
grains of like shade, which are hard. :doc:`../objects` has the mean score, and what fails.
"""

import matplotlib.pyplot as plt
import skimage

import skregion
from skregion import datasets, plot

seeds = {
    "clumps": 32,
    "rods": 1,
    "worms": 33,
    "halos": 41,
    "grains of like shade": 12,
    "walled cells": 8,
    "stones": 15,
    "a leaf with holes": 13,
}
specimens = {name: datasets.simulate_objects(seed=1_000_000 + seed) for name, seed in seeds.items()}
specimens |= {
    "coins": (skimage.data.coins(), None),
    "gravel": (skimage.data.gravel()[:192, :192], None),
    "galaxies": (skimage.data.hubble_deep_field()[:256, :256], None),
    "a cell in phase imaging": (skimage.data.cell()[110:], None),
}

figure, axes = plt.subplots(3, 4, figsize=(12, 9.6), layout="constrained")
for ax, (name, (image, truth)) in zip(axes.flat, specimens.items(), strict=True):
    labels = skregion.segment_objects(image)
    plot.borders(image, labels, linewidth=0.8, ax=ax)
    ax.set_title(f"{name}: {labels.max()}" + ("" if truth is None else f" (truly {truth.max()})"))
plt.show()
