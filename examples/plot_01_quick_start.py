"""
Quick start
===========

:func:`skregion.segment` takes an image and returns its labels. :func:`skregion.analyze` also returns tables of the
regions and borders, the model that it chose and the noise that it measured.
"""

import matplotlib.pyplot as plt
import skimage

import skregion
from skregion import plot

image = skimage.data.coins()
result = skregion.analyze(image)
print(result)
print("deviation of the noise:", result.noise.deviation.round(1))
print("sizes:", result.regions["size"])

# %%
# A border's discriminability is the log p-value of its two sides being one region. The labels are ordinary
# scikit-image labels.

figure, axes = plt.subplots(1, 3, figsize=(12, 3.2), width_ratios=[1.1, 1, 1], layout="constrained")
plot.borders(image, result, discriminability=True, ax=axes[0]).set_title("borders")
axes[1].imshow(skimage.color.label2rgb(result.labels, image))
axes[1].set(title="label2rgb", xticks=[], yticks=[])
axes[2].imshow(result.mean_image, cmap="gray")
axes[2].set(title="mean image", xticks=[], yticks=[])
plt.show()
