"""
Phase fractions, with error bars
================================

:class:`skregion.ClassSegmenter` sorts the pixels of this unevenly lit section into its phases, and finds how many there
are. :meth:`~skregion.ClassSegmenter.fractions` gives the share of each, with a standard error.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage as ndi

import skregion
from skregion import plot

rng = np.random.default_rng(0)
fields = ndi.gaussian_filter(rng.normal(size=(3, 256, 256)), (0, 8, 8))
truth = np.argmax(fields + np.reshape([0, 0.03, 0.01], (3, 1, 1)), axis=0)
image = rng.normal(2 * truth + np.linspace(0, 3, 256))

segmenter = skregion.ClassSegmenter().fit(image)
table = segmenter.fractions(image)
for label, fraction, error in zip(table["label"], table["fraction"], table["fraction_error"], strict=True):
    print(f"phase {label}: {fraction:.2%} ± {1.645 * error:.2%}, truly {np.mean(truth == label - 1):.2%}")

# %%
# The bars are 90% intervals for this field of view, round the difference from the truth. How much a specimen varies
# between fields of view is another matter.

figure, axes = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")
axes[0].imshow(image, cmap="gray")
axes[0].set_axis_off()
plot.classes(image, segmenter.predict(image), ax=axes[1])
differences = table["fraction"] - np.bincount(truth.ravel()) / truth.size
axes[2].errorbar(table["label"], 100 * differences, 164.5 * table["fraction_error"], fmt="o", capsize=4)
axes[2].axhline(0, color="grey")
axes[2].set(xlabel="phase", xticks=table["label"], ylabel="found less true fraction (points)")
plt.show()
