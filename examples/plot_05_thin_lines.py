"""
Stripes, blocks and thin lines (Figure 7)
=========================================

The paper recovers the blocks and lines of such an image, but sees the closely striped strip as one region of high
variance. The default too may take such close stripes for one texture. Each region is drawn in a colour of its own.
"""

import matplotlib.pyplot as plt
import numpy as np

import skregion
from skregion import datasets, evaluation

image, truth = datasets.lines()
answers = {
    "truth": truth,
    "as published": skregion.segment(image, as_published=True),
    "default": skregion.segment(image),
}

figure, axes = plt.subplots(1, 4, figsize=(12, 3.8), layout="constrained", subplot_kw={"xticks": [], "yticks": []})
axes[0].imshow(image, cmap="gray", interpolation="nearest")
axes[0].set_title("image")
for ax, (name, labels) in zip(axes[1:], answers.items(), strict=True):
    colours = np.random.default_rng(0).uniform(0, 0.9, (labels.max() + 1, 3))
    colours[labels[0, 0]] = 1
    ax.imshow(colours[labels], interpolation="nearest")
    ax.set_title(f"{name}: {labels.max()} regions\n{evaluation.misclassification(truth, labels):.1%} of pixels wrong")
plt.show()
