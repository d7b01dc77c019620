"""
Coarser and finer regions
=========================

Merging across the least likely border first gives a tree. :meth:`skregion.Segmentation.cut` cuts it at any number of
regions, and ``segment(image, n_segments=k)`` does the same in one call. The cuts are nested.
"""

import matplotlib.pyplot as plt
import skimage

import skregion
from skregion import plot

image = skimage.data.astronaut()
result = skregion.analyze(image)

figure, axes = plt.subplots(1, 3, figsize=(12, 4.3), layout="constrained")
for ax, count in zip(axes, [result.n_regions // 4, result.n_regions, 4 * result.n_regions], strict=True):
    title = f"{count} regions" + (" (the default)" if count == result.n_regions else "")
    plot.borders(image, result.cut(count), color="cyan", linewidth=0.7, ax=ax).set_title(title)

# %%
# A cut at a probability keeps the borders that the judge is at least so sure of. The default is the cut at 0.5.

figure, axes = plt.subplots(1, 3, figsize=(12, 4.3), layout="constrained")
for ax, probability in zip(axes, [0.95, 0.7, 0.1], strict=True):
    labels = result.cut(probability=probability)
    title = f"probability {probability}: {labels.max()} regions"
    plot.borders(image, labels, color="cyan", linewidth=0.7, ax=ax).set_title(title)
plt.show()
