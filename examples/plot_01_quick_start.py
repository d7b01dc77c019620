"""
Quick start
===========

:func:`skregion.segment` takes an image and returns its labels. :func:`skregion.analyze` also returns tables of the
regions and borders, the model that it chose and the noise that it measured.
"""

import matplotlib.pyplot as plt
import numpy as np
import skimage

import skregion
from skregion import plot

image = skimage.data.coins()
result = skregion.analyze(image)
print(result)
print("deviation of the noise:", result.noise.deviation.round(1))
print("median size:", np.median(result.regions["size"]))
print("borders with a probability over 0.9:", np.count_nonzero(result.borders["probability"] > 0.9))

# %%
# A border's discriminability is the log p-value of its two sides being one region. Its probability is the judge's
# chance that it is an edge, and not shading or texture. The labels are ordinary scikit-image labels.

figure, axes = plt.subplots(1, 3, figsize=(12, 3.2), width_ratios=[1.1, 1, 1], layout="constrained")
plot.borders(image, result, discriminability=True, ax=axes[0]).set_title("borders")
axes[1].imshow(skimage.color.label2rgb(result.labels, image))
axes[1].set(title="label2rgb", xticks=[], yticks=[])
axes[2].imshow(result.mean_image, cmap="gray")
axes[2].set(title="mean image", xticks=[], yticks=[])
plt.show()
