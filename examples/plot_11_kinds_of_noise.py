"""
Other kinds of noise
====================

The same call, with no option, on images that are not independent Gaussian noise on flat regions. Each title names the
model that was chosen.
"""

import matplotlib.pyplot as plt

import skregion
from skregion import datasets, plot

names = ["photons", "speckle", "correlated", "hot_pixels", "shaded", "blurred", "variance_only", "textures"]

figure, axes = plt.subplots(2, 4, figsize=(12, 6.6), layout="constrained")
for ax, name in zip(axes.flat, names, strict=True):
    image, _ = getattr(datasets, name)()
    result = skregion.analyze(image)
    plot.borders(image.clip(max=250), result, ax=ax).set_title(f"{name} ({result.model.name})")
plt.show()
